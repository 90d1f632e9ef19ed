"""A second set of modules over a model's weights, so that the user's model is never altered."""

import copy
from functools import partial, update_wrapper
from types import MethodType
from typing import Any

import transformers
from torch import nn

from .hooks import Hooks
from .positions import rewind, rotary_state


def twin_of(model: nn.Module, hooks: Hooks, attention: str | None = None) -> Any:
    """`model` in evaluation mode, with the attention implementation of that name if one is given.

    Weights and buffers are shared, not copied. Other attributes are as they are now.
    """
    twins = {id(module): object.__new__(type(module)) for module in model.modules()}
    configs: dict[int, Any] = {}

    def adapted(value: Any) -> Any:
        if isinstance(value, transformers.PretrainedConfig) and attention is not None:
            value = copy.deepcopy(value, configs)
            value._attn_implementation = attention
        elif isinstance(value, nn.Module):
            return twins.get(id(value), value)
        # accelerate, PEFT and `torch.compile` leave methods that are bound to the original.
        elif isinstance(value, MethodType) and id(value.__self__) in twins:
            return MethodType(value.__func__, twins[id(value.__self__)])
        elif type(value) is partial and any(id(each) in twins for each in value.args):
            bound = partial(value.func, *map(adapted, value.args), **value.keywords)
            return update_wrapper(bound, value)
        elif callable(value) and hasattr(value, "_torchdynamo_orig_callable"):
            return adapted(value._torchdynamo_orig_callable)
        return value

    for module in model.modules():
        twin = twins[id(module)]
        vars(twin).update(
            {name: adapted(value) for name, value in vars(module).items()},
            _modules={name: adapted(child) for name, child in module._modules.items()},
            # `Module.compile` binds this to the original.
            _compiled_call_impl=None,
            training=False,
        )
        hooks.watch(twin)
        if rotary_state(twin):
            vars(twin)["_buffers"] = module._buffers.copy()
            twin.register_forward_pre_hook(rewind)
    return twins[id(model)]
