"""What a tool has changed, and whether a branch that did not call it would miss that.

A tool runs once, on the objects of one execution of the program. Another execution sees a change
only if it holds the very same object. So the objects that a call can reach are compared before and
after it, and a replay must reach each changed one, or something that held it.
"""

import gc
import os
import pickle
import sqlite3
import sys
import warnings
from asyncio import AbstractEventLoop
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, cached_property, partial
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

Trail = list[object]
"""A changed object, then what holds it, and so on up to the call."""

_SCALARS = frozenset({str, bytes, int, bool, float, complex, type(None)})
_FIXED = (ModuleType, CodeType, FrameType, AbstractEventLoop, Enum, os.PathLike)
# Their state is all in the objects that they refer to.
_HOLDERS = (list, tuple, set, frozenset, CellType, MethodType, BuiltinFunctionType, partial)
# What they refer to, apart from their attributes, is caches.
_CACHING = (sqlite3.Connection, type(cache(int)))
_IMMUTABLE_TYPE = 1 << 8


class Watch:
    """The state of all that `root` reaches, apart from the objects whose ids are `shared`."""

    def __init__(self, root: tuple[object, ...], shared: Collection[int] = ()) -> None:
        self._holders: dict[int, object] = {}
        self._states: list[tuple[object, list[object], object]] = []
        for each, holder, parts in _reach(root, shared):
            self._holders[id(each)] = holder
            self._states.append((each, parts, _hidden(each)))

    def changes(self) -> tuple[Trail, ...]:
        return tuple(
            list(self._trail(each))
            for each, parts, hidden in self._states
            if not _are_same(parts, _parts(each)) or hidden != _hidden(each)
        )

    def _trail(self, each: object) -> Iterator[object]:
        while each is not None:
            yield each
            each = self._holders[id(each)]


def missed(changes: Collection[Trail], root: tuple[object, ...]) -> Trail | None:
    """One of `changes` that is to an object of which `root` has another."""
    waiting = list(changes)
    held = {id(each) for trail in waiting for each in trail}
    for each, _, _ in _reach(root, ()) if waiting else ():
        if id(each) in held:
            waiting = [trail for trail in waiting if all(each is not step for step in trail)]
            if not waiting:
                break
    return waiting[0] if waiting else None


def surroundings(fn: object, given: Iterable[object]) -> dict[int, object]:
    """Objects that were there before a program ran, by id. They need no watching, however large."""
    near = [*given, *getattr(fn, "__globals__", {}).values(), fn]
    for cell in getattr(fn, "__closure__", None) or ():
        near += gc.get_referents(cell)
    near += [each.__self__ for each in near if type(each) is MethodType]
    if type(fn) is MethodType:
        near += _attributes(fn.__self__)
    return {id(each): each for each in near}


def _reach(root: object, shared: Collection[int]) -> Iterator[tuple[object, object, list[object]]]:
    """Each object, breadth first, with the one through which it was found and with its parts."""
    seen, found = {id(root)}, list[tuple[object, object]]([(root, None)])
    for each, holder in found:
        yield each, holder, (parts := _parts(each))
        for part in parts:
            if type(part) not in _SCALARS and id(part) not in seen and id(part) not in shared:
                seen.add(id(part))
                if not _is_fixed(type(part)):
                    found.append((part, each))


def _is_fixed(kind: type) -> bool:
    """Whether all that can change in such an object is a cache, or else common to all."""
    return issubclass(kind, _FIXED) or str(kind.__module__).partition(".")[0] == "tokensieve"


def _parts(each: Any) -> list[object]:
    kind = type(each)
    if kind is FunctionType:
        own = [*(each.__closure__ or ()), each.__defaults__, each.__kwdefaults__]
        # A query in LMQL has globals of its own on each branch.
        if getattr(sys.modules.get(each.__module__), "__dict__", None) is not each.__globals__:
            own += [each.__globals__.get(name) for name in each.__code__.co_names]
        return [*own, *_attributes(each)]
    if issubclass(kind, type):
        is_imported = getattr(sys.modules.get(each.__module__), "__spec__", None) is not None
        if is_imported and "<locals>" not in each.__qualname__:
            return []
        return [value for name, value in vars(each).items() if not name.startswith("_")]
    parts = [kind, *_attributes(each)]
    if issubclass(kind, _CACHING):
        return parts
    if issubclass(kind, dict):
        items = each.items() if kind.__module__ == "collections" else dict.items(each)
        return [*parts, *(part for item in items for part in item)]
    if _is_native(kind):
        own_dict = _dict_of(each)
        return [*parts, *(part for part in gc.get_referents(each) if part is not own_dict)]
    return [*parts, *_members(each, MemberDescriptorType)]


def _dict_of(each: object) -> dict[str, object]:
    with suppress(AttributeError):
        own: dict[str, object] = object.__getattribute__(each, "__dict__")
        return own
    return {}


def _attributes(each: object) -> Iterator[object]:
    for name, value in list(_dict_of(each).items()):
        if not isinstance(getattr(type(each), name, None), cached_property):
            yield from (name, value)


def _members(each: object, sort: type | tuple[type, ...]) -> Iterator[object]:
    """The values of the slots, or of the other descriptors of some `sort`."""
    for base in type(each).__mro__[:-1]:
        for name, member in vars(base).items():
            if isinstance(member, sort) and name not in ("__dict__", "__weakref__"):
                with suppress(Exception):
                    yield member.__get__(each)  # type: ignore[attr-defined]


def _is_native(kind: type) -> bool:
    """Whether `kind`, or a base of it other than `object`, is written in C."""
    return any(
        base.__flags__ & _IMMUTABLE_TYPE or type(vars(base).get("__new__")) is BuiltinFunctionType
        for base in kind.__mro__[:-1]
    )


def _hidden(each: object) -> object:
    """What shows of the state that an object keeps in C, as an array or a `Random` does."""
    kind = type(each)
    if issubclass(kind, (*_HOLDERS, dict, type, FunctionType)) or not _is_native(kind):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        shown = [*_members(each, (MemberDescriptorType, GetSetDescriptorType))]
        with suppress(Exception):
            shown.append(_summary(each))
    shown += [frame.f_lasti for frame in shown if type(frame) is FrameType]
    return [value for value in shown if type(value) in (int, bool, str)]


def _summary(each: Any) -> object:
    if isinstance(each, sqlite3.Connection):
        # Its `total_changes` counts only rows.
        cursor = sqlite3.Cursor(each)
        return cursor.execute("PRAGMA schema_version").fetchall()[0][0]
    return each.copy().hexdigest() if hasattr(each, "hexdigest") else hash(pickle.dumps(each))


def _are_same(before: list[object], after: list[object]) -> bool:
    return len(before) == len(after) and all(
        one is other or (type(one) is type(other) and type(one) in _SCALARS and one == other)
        for one, other in zip(before, after, strict=True)
    )
