"""Giving each branch its own data."""

import copy
import gc
from collections.abc import Iterable
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


def copied(value: T, shared: Iterable[object] = (), made: dict[int, object] | None = None) -> T:
    """A deep copy, or `value` itself if it cannot be copied, as a connection cannot.

    Whatever can be called is a tool and is kept as it is, so a method still acts on its owner.
    The new objects are added to `made`, by id.
    """
    kept = {id(each): each for each in shared}
    seen, waiting = set(kept), list[object]([value])
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        if callable(part) or isinstance(part, ModuleType):
            kept[id(part)] = part
        else:
            waiting += gc.get_referents(part)
    try:
        result = copy.deepcopy(value, kept)
    # Each class has its own way to refuse.
    except Exception:
        return value
    if made is not None:
        made.update((id(new), new) for old, new in kept.items() if id(new) != old)
    return result
