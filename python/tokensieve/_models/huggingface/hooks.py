"""Telling the forward hooks that change what a model computes from those that only look."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import torch

from .internals import HOOK_TABLES, POST_HOOKS, Hook


class HookWatcher:
    """What has been seen of the user's hooks, each known by the id of its handle."""

    def __init__(self) -> None:
        self.altering: set[int] = set()
        self.called: set[int] = set()

    def watch(self, module: torch.nn.Module) -> None:
        """Gives `module`, which is a copy, tables of its own, whose hooks report here."""
        for name in HOOK_TABLES:
            table = vars(module)[name] = vars(module)[name].copy()
            for key, hook in list(table.items()):
                table[key] = partial(self._call, key, hook, name == POST_HOOKS)

    def _call(self, key: int, hook: Hook, has_output: bool, module: Any, *given: Any) -> Any:
        if key in self.altering:
            return hook(module, *given)
        self.called.add(key)
        replaced = given[-1:] if has_output else given
        before = [x.clone() if isinstance(x, torch.Tensor) else x for x in _leaves(replaced)]
        try:
            result = hook(module, *given)
        except Exception:
            # It may rely on the shapes of a plain pass.
            self.altering.add(key)
            raise
        after = list(_leaves(replaced if result is None else result))
        if len(before) != len(after) or not all(map(_is_same, before, after)):
            self.altering.add(key)
        return result


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, Mapping | tuple | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(part)
    else:
        yield value


def _is_same(one: object, other: object) -> bool:
    if isinstance(one, torch.Tensor) and isinstance(other, torch.Tensor):
        return (one.dtype, one.device) == (other.dtype, other.device) and torch.equal(one, other)
    return one is other
