"""Every private name of torch, transformers and accelerate that we use. None has a public equal."""

import operator
from collections.abc import Callable
from typing import Any

from torch import nn

Hook = Callable[..., Any]

# torch lists no module's hooks, and lists its members only by copy, without those that are None.
PRE_HOOKS, POST_HOOKS = HOOK_TABLES = "_forward_pre_hooks", "_forward_hooks"
PARAMETERS, BUFFERS, CHILDREN = MEMBER_TABLES = "_parameters", "_buffers", "_modules"

BOOKKEEPING = {*vars(nn.Module()), "_is_hf_initialized", "_output_capturing_hooks_installed"}
"""Attributes of modules that make no difference to a forward pass in evaluation mode."""

write_count = operator.attrgetter("_version")
"""How often a tensor has been written in place."""


def global_hooks() -> list[dict[int, Hook]]:
    """The tables of the hooks that torch calls for every module."""
    return [getattr(nn.modules.module, f"_global{name}") for name in HOOK_TABLES]


def uncompiled(value: Any) -> Any:
    """The module or the function that `torch.compile` has wrapped, or else `value`."""
    name = "_orig_mod" if isinstance(value, nn.Module) else "_torchdynamo_orig_callable"
    return getattr(value, name, value)


def placements(module: nn.Module) -> list[Any]:
    """The hooks by which accelerate moves the weights and the inputs of `module`."""
    hook = vars(module).get("_hf_hook")
    return [each for each in getattr(hook, "hooks", [hook]) if hasattr(each, "execution_device")]


def is_patched(module: nn.Module) -> bool:
    """Whether the `forward` of `module`, inside accelerate's, is other code than its class has."""
    forward = vars(module).get("_old_forward" if placements(module) else "forward")
    return forward is not None and getattr(forward, "__func__", None) is not type(module).forward


def is_recurrent(model: Any) -> bool:
    return getattr(model, "_is_stateful", False)


def recurrent_states(cache: Any) -> list[Any]:
    tables = (getattr(layer, "recurrent_states", None) for layer in getattr(cache, "layers", ()))
    states = (each for table in tables if isinstance(table, dict) for each in table.values())
    return [state for state in states if state is not None]


def set_attention(config: Any, name: str) -> None:
    """`set_attn_implementation` would refuse, with a warning, a class whose file it cannot read."""
    config._attn_implementation = name
