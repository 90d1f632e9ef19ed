"""A second set of modules over a model's weights, so that the user's model is never altered."""

import copy
from functools import partial, update_wrapper
from types import MethodType
from typing import Any

import transformers
from torch import nn

from .hooks import HookWatcher
from .internals import BUFFERS, CHILDREN, set_attention, uncompiled
from .positions import rewind, rotary_state


def shallow_copy(model: nn.Module, hooks: HookWatcher, attention: str | None = None) -> Any:
    """`model` in evaluation mode, with the attention implementation of that name if one is given.

    Weights and buffers are shared, not copied. Other attributes are as they are now.
    """
    copies = {id(module): object.__new__(type(module)) for module in model.modules()}
    configs: dict[int, Any] = {}

    def adapted(value: Any) -> Any:
        if isinstance(value, transformers.PretrainedConfig) and attention is not None:
            set_attention(value := copy.deepcopy(value, configs), attention)
        elif isinstance(value, nn.Module):
            return copies.get(id(value), value)
        # accelerate, PEFT and `torch.compile` leave methods that are bound to the original.
        elif isinstance(value, MethodType) and id(value.__self__) in copies:
            return MethodType(value.__func__, copies[id(value.__self__)])
        elif type(value) is partial and any(id(each) in copies for each in value.args):
            bound = partial(value.func, *map(adapted, value.args), **value.keywords)
            return update_wrapper(bound, value)
        elif callable(value) and uncompiled(value) is not value:
            return adapted(uncompiled(value))
        return value

    for module in model.modules():
        # This state leaves out what `Module.compile` binds to the original.
        state = nn.Module.__getstate__(module)  # type: ignore[no-untyped-call]
        state = {name: adapted(value) for name, value in state.items()}
        state[CHILDREN] = {name: adapted(child) for name, child in state[CHILDREN].items()}
        vars(own := copies[id(module)]).update(state, training=False)
        hooks.watch(own)
        if rotary_state(own):
            vars(own)[BUFFERS] = state[BUFFERS].copy()
            own.register_forward_pre_hook(rewind)
    return copies[id(model)]
