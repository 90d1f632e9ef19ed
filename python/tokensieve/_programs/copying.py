"""Giving each branch its own data."""

import copy
import gc
from collections.abc import Iterable
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


def copied(value: T, shared: Iterable[object] = ()) -> T:
    """A deep copy, or `value` itself if it cannot be copied, as a connection cannot.

    Whatever can be called is a tool and is kept as it is, so a method still acts on its owner.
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
        return copy.deepcopy(value, kept)
    # Each class has its own way to refuse.
    except Exception:
        return value
