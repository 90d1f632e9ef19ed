"""How many tokens a model can read, and at which lengths it reads the earlier ones differently."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import nn

_ORIGINAL = "original_max_position_embeddings"


@dataclass(frozen=True)
class Positions:
    context: int | None = None
    switches: tuple[int, ...] = ()
    """Past each of these lengths, every position is encoded anew, as Phi-3's are."""
    stable: int | None = None
    """Past this length, each further token changes how the earlier ones are read."""

    def stage(self, length: int) -> int:
        """Sequences can share keys and values only if their lengths have the same stage."""
        return length if self.is_unstable(length) else -sum(length > at for at in self.switches)

    def is_unstable(self, length: int) -> bool:
        return self.stable is not None and length > self.stable


def positions_of(model: Any) -> Positions:
    config = model.config.get_text_config(decoder=True)
    adapter = getattr(model, "active_peft_config", None)
    virtual = getattr(adapter, "num_virtual_tokens", 0) or 0
    # An activated LoRA applies from the last of its invocations, wherever that is.
    stable = 0 if getattr(adapter, "alora_invocation_tokens", None) else None
    trained = getattr(config, "max_position_embeddings", None)
    if not trained or trained < 0:
        return Positions(stable=stable)

    context, switches = trained, []
    for rope in _ropes(config):
        kind, factor = rope.get("rope_type") or rope.get("type") or "", rope.get("factor") or 1
        original = rope.get(_ORIGINAL) or getattr(config, _ORIGINAL, None) or trained
        # The factor of `llama3` only shapes the frequencies: its config has the stretched length.
        if kind in ("yarn", "longrope"):
            context = max(context, int(original * factor))
        elif kind in ("linear", "dynamic"):
            context = max(context, int(trained * factor))
        if kind == "longrope":
            switches.append(original - virtual)
        elif kind == "dynamic" and stable is None:
            stable = trained - virtual
    return Positions(context - virtual, tuple(switches), stable)


def _ropes(config: Any) -> list[Mapping[str, Any]]:
    """The rotary parameters, of which each type of layer may have its own."""
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    return [each for each in rope.values() if isinstance(each, Mapping)] or [rope]


def rotary_state(module: nn.Module) -> list[str]:
    """The attributes in which a rotary encoding remembers the lengths of earlier passes."""
    kind = str(vars(module).get("rope_type", ""))
    if "dynamic" not in kind and "longrope" not in kind:
        return []
    names = [*vars(module), *dict(module.named_buffers(recurse=False, remove_duplicate=False))]
    return [n for n in names if n.endswith(("inv_freq", "seq_len_cached")) and "original" not in n]


def rewind(module: Any, _: object) -> None:
    """Makes a copy of a rotary encoding forget earlier passes, and write to tensors of its own."""
    for name in rotary_state(module):
        if name.endswith("seq_len_cached"):
            setattr(module, name, getattr(module, "original_max_seq_len", getattr(module, name)))
        elif hasattr(module, original := name.replace("inv_freq", "original_inv_freq")):
            setattr(module, name, getattr(module, original).clone())
