"""Walks over the parts of a composed constraint."""

from collections.abc import Callable
from typing import Any

from .base import Constraint

Part = tuple[type[Constraint], dict[str, Any], dict[str, Any]]
"""The source of one part, which keeps no automaton or parser alive: its kind, its plain fields, and
the fields that hold constraints, as earlier places in a list."""


def parts_of(root: Constraint) -> list[Constraint]:
    """Each distinct part once, after those that it holds. So `root` is last."""
    found: dict[int, Constraint] = {}
    pending = [root]
    while pending:
        if missing := [part for part in pending[-1]._parts if id(part) not in found]:
            pending += reversed(missing)
        else:
            part = pending.pop()
            found[id(part)] = part
    return list(found.values())


def sources(parts: list[Constraint], plain: bool) -> list[Part]:
    """The source of each of `parts_of`. Unless `plain`, they hold types and functions."""
    places = {id(part): at for at, part in enumerate(parts)}
    found = []
    for part in parts:
        links = _linked(part, lambda inner: places[id(inner)]) if part._parts else {}
        fields = part._plain_fields() if plain else part._fields
        found.append((type(part), {k: v for k, v in fields.items() if k not in links}, links))
    return found


def substituted(root: Constraint, replace: Callable[[Constraint], Constraint]) -> Constraint:
    """`root`, with `replace` applied to each part that has no parts of its own."""
    changed: dict[int, Constraint] = {}
    for part in parts_of(root):
        if not part._parts:
            if (new := replace(part)) is not part:
                changed[id(part)] = new
        elif any(id(inner) in changed for inner in part._parts):
            links = _linked(part, lambda inner: changed.get(id(inner), inner))
            changed[id(part)] = type(part)(**part._fields | links)
    return changed.get(id(root), root)


def _linked(part: Constraint, convert: Callable[[Constraint], object]) -> dict[str, Any]:
    """The fields of `part` that hold constraints, with `convert` applied to each of those."""
    if "parts" in part._fields:
        return {"parts": [convert(inner) for inner in part._parts]}
    return {k: convert(v) for k, v in part._fields.items() if isinstance(v, Constraint)}
