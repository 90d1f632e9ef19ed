"""A second set of modules over a model's weights, so that the user's model is never altered."""

import copy
from typing import Any

import transformers
from torch import nn


def twin_of(model: nn.Module, attention: str | None = None) -> Any:
    """`model` in evaluation mode, with the attention implementation of that name if one is given.

    Weights, buffers and hooks are shared, not copied.
    """
    twins: dict[int, nn.Module] = {}
    configs: dict[int, Any] = {}

    def adapted(value: Any) -> Any:
        if attention is not None and isinstance(value, transformers.PretrainedConfig):
            value = copy.deepcopy(value, configs)
            value._attn_implementation = attention
        return value

    def clone(module: nn.Module) -> nn.Module:
        if id(module) not in twins:
            twin = twins[id(module)] = object.__new__(type(module))
            vars(twin).update(
                {name: adapted(value) for name, value in vars(module).items()},
                _modules={
                    name: None if child is None else clone(child)
                    for name, child in module._modules.items()
                },
                # `Module.compile` binds this to the original.
                _compiled_call_impl=None,
                training=False,
            )
        return twins[id(module)]

    return clone(model)
