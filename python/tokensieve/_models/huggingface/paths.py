"""Choosing how to run a model, by trying each faster path against its plain forward pass."""

import logging
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..seq import Seq
from .device import input_device, send
from .hooks import HookWatcher
from .internals import is_recurrent
from .own_cache import PACES, OwnCache, Pace
from .probe import Probe
from .shared_cache import Columns, Lifting, SharedCache

_LOG = logging.getLogger("tokensieve")

_PROBE_CAPACITY = 64
_LEAST_HEAD_SHARE = 1 / 4
_PLAIN_LAYERS = frozenset({"full_attention", "sliding_attention", "chunked_attention"})
_LOCAL_SPANS = ("attention_chunk_size", "window_size", "keep_window_size")


class Paths:
    """The ways that are known to give the logits of `model`, while its structure stays the same."""

    def __init__(
        self, model: Any, hooks: HookWatcher, cache_bytes: Callable[[torch.device], int]
    ) -> None:
        self.own = own = OwnCache(model, hooks)
        self.shared: SharedCache | None = None
        self.longest_shared = 0
        """Longer sequences use the model's own cache."""
        self.lifts_draws = False
        """Whether the output layer is large, and its logits are not scaled or capped after it."""
        self._can_lift = self._is_own_tried = False
        self._config = model.config.get_text_config(decoder=True)
        probe = Probe(own)
        self.width, self._input_width = probe.width, probe.input_width
        if not probe.is_causal:
            if not hooks.altering:
                raise ValueError(
                    f"{type(model).__name__} looks at later tokens, or gives NaN, so it cannot "
                    "write from left to right"
                )
            # Such as a hook that steers the last position.
            own.positions = replace(own.positions, stable=0)
        if not own.decoder_start:
            _works("a shared cache", self._try_sharing, model, hooks, probe)
        if (shared := self.shared) is not None:
            self._can_lift = _works("mask lifting", _try_lifting, shared, probe)
            self.lifts_draws = self._can_lift and _works(
                "mask lifting in generate", _try_head, model, shared, probe
            )
            shared.clear(cache_bytes(input_device(model)) // shared.store.bytes_per_token)
            self.longest_shared = self._longest_for(shared)
        self.tried_hooks = set(hooks.altering)

    @property
    def caches(self) -> list[OwnCache | SharedCache]:
        return [self.own] if self.shared is None else [self.own, self.shared]

    @property
    def lifts(self) -> bool:
        return self._can_lift and self.shared is not None and self.shared.has_plain_head

    def shares(self, seq: Seq, more: int = 0) -> bool:
        """Whether the shared cache serves `seq`, also after `more` tokens."""
        return len(seq) + more <= self.longest_shared and seq._images is None

    def check(self, seqs: Sequence[Seq]) -> None:
        """Raises `ValueError` for a sequence that the model cannot read."""
        seen = set[Seq]()
        for seq in seqs:
            if not seq:
                raise ValueError("a sequence needs at least one token, such as a start token")
            if (room := self.own.room(seq)) is not None and room < 0:
                context = self.own.positions.context
                raise ValueError(
                    f"a sequence has {len(seq)} tokens, but the context holds {context}"
                )
            for node in seq._lineage():
                if node in seen or (self.shared and node in self.shared.slots):
                    break
                seen.add(node)
        # On a GPU, an id out of range would spoil the whole process.
        if (highest := max((node._token for node in seen), default=0)) >= self._input_width:
            raise ValueError(f"the model has no token {highest}; is this its tokenizer?")

    def logits(self, seqs: Sequence[Seq], columns: Columns | None) -> torch.Tensor:
        long = [seq for seq in seqs if not self.shares(seq)]
        if self.shared is not None and not long:
            self.own.clear()
            if self.lifts:
                return self.shared.logits(seqs, columns)
            logits = self.shared.logits(seqs)
        else:
            rows = dict(zip(long, self._own_logits(long), strict=True))
            if self.shared is not None and (short := [seq for seq in seqs if seq not in rows]):
                rows.update(zip(short, self.shared.logits(short), strict=True))
            logits = torch.stack([rows[seq] for seq in seqs])
        return logits if columns is None or (kept := columns()) is None else logits[:, kept]

    def _own_logits(self, seqs: list[Seq]) -> torch.Tensor:
        # Most models never come here, so this trial waits until it is needed.
        if not self._is_own_tried:
            probe = Probe(self.own)
            trials = (p for p in PACES if _works(f"its own cache at {p}", self._try_own, probe, p))
            self.own.pace = next(trials, None)
            self._is_own_tried = True
            self.own.clear()
        return self.own.logits(seqs)

    def _try_own(self, probe: Probe, pace: Pace) -> None:
        self.own.clear()
        self.own.pace = pace
        probe.check(self.own.logits)
        if pace.most is None and not self.own.heeds_state(probe.rounds[0][0]):
            raise NotImplementedError("a pass over several tokens ignores its recurrent state")

    def _try_sharing(self, model: Any, hooks: HookWatcher, probe: Probe) -> None:
        if self.own.positions.stable == 0:
            raise NotImplementedError("a later token changes how it reads the earlier ones")
        # In half precision, the probe alone might miss a layer that leaks between sequences.
        layers = set(getattr(self._config, "layer_types", None) or ())
        if is_recurrent(model) or layers - _PLAIN_LAYERS:
            raise NotImplementedError("it has layers other than plain attention")
        shared = SharedCache(model, hooks, _PROBE_CAPACITY)
        probe.check(shared.logits)
        self.shared = shared

    def _longest_for(self, shared: SharedCache) -> int:
        """A short probe cannot show what changes far into a sequence."""
        limits = [*self.own.positions.switches, self.own.positions.stable]
        limits += [getattr(self._config, name, None) for name in _LOCAL_SPANS]
        if not shared.has_window:
            limits.append(getattr(self._config, "sliding_window", None))
        if getattr(self._config, "attn_temperature_tuning", False):
            limits.append(self._config.floor_scale - 1)
        return min([shared.slots.capacity, *filter(None, limits)])


def _try_lifting(shared: SharedCache, probe: Probe) -> None:
    if not shared.has_plain_head or shared.head.out_features != probe.width:
        raise NotImplementedError("its output layer is not a plain linear one")
    # What the model does to its logits must depend neither on their order nor on their number.
    sample = np.arange(probe.width - 1, -1, -max(2, probe.width // 1000))
    whole = shared.logits(probe.rounds[-1])
    for ids in (sample, sample[:1]):
        kept = send(ids, whole.device)
        probe.compare(shared.logits(probe.rounds[-1], kept.clone), whole[:, kept])


def _try_head(model: Any, shared: SharedCache, probe: Probe) -> None:
    seq, head = probe.rounds[-1][0], shared.head
    if head.weight.numel() < _LEAST_HEAD_SHARE * sum(each.numel() for each in model.parameters()):
        raise NotImplementedError("its output layer is too small a part of it to gain")
    ids = send(np.arange(0, probe.width, max(1, probe.width // 1000)), head.weight.device)
    logits = shared.logits([seq], lifting := Lifting(ids.clone))
    bias = None if head.bias is None else head.bias[ids]
    own = torch.nn.functional.linear(lifting.states[seq][None, None], head.weight[ids], bias)
    if not torch.equal(own[0].to(logits), logits):
        raise NotImplementedError("it scales or caps what its output layer gives")


def _works(feature: str, trial: Callable[..., None], *arguments: Any) -> bool:
    """Whether `trial` passes. A model that was not written for it can fail in any way."""
    try:
        trial(*arguments)
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception as error:
        _LOG.info("running without %s: %s", feature, textwrap.shorten(str(error), 300))
        return False
    return True
