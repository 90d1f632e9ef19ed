"""A constraint as a flat list of its parts' sources, which keeps no automaton or parser alive."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from .._subclasses import added_state
from .base import Constraint


class Part(NamedTuple):
    kind: type[Constraint]
    fields: dict[str, Any]
    links: dict[str, int | list[int]]
    """The fields that hold constraints, as earlier places in the list."""
    attributes: dict[str, Any]
    """What a user's subclass adds."""


def flatten(root: Constraint, plain: bool) -> list[Part]:
    """Each distinct part once, and `root` last. Unless `plain`, they hold types and functions."""
    if plain and not root._linked:
        return [Part(type(root), root._fields(plain), {}, {})]
    parts: list[Part] = []
    places: dict[int, int] = {}
    pending = [root]
    while pending:
        constraint = pending.pop()
        if id(constraint) in places:
            continue
        fields, linked = constraint._fields(plain), constraint._linked
        inner = [part for name in linked for part in _held(fields[name])]
        if missing := [part for part in inner if id(part) not in places]:
            pending += [constraint, *reversed(missing)]
            continue
        links: dict[str, int | list[int]] = {}
        for name in linked:
            if held := [places[id(part)] for part in _held(fields[name])]:
                links[name] = held if isinstance(fields.pop(name), tuple) else held[0]
        places[id(constraint)] = len(parts)
        attributes = {} if plain else added_state(constraint)
        parts.append(Part(type(constraint), fields, links, attributes))
    return parts


def substituted(root: Constraint, replace: Callable[[Constraint], Constraint]) -> Constraint:
    """`root`, with `replace` applied to each part that has no parts of its own."""
    done: dict[int, Constraint] = {}

    def visit(part: Constraint) -> Constraint:
        if id(part) not in done and not part._linked:
            done[id(part)] = replace(part)
        elif id(part) not in done:
            fields = part._fields(plain=False)
            changed: dict[str, Any] = {}
            for name in part._linked:
                held = _held(fields[name])
                new = tuple(map(visit, held))
                if any(map(operator.is_not, new, held)):
                    changed[name] = new if isinstance(fields[name], tuple) else new[0]
            done[id(part)] = type(part)(**fields | changed) if changed else part
        return done[id(part)]

    return visit(root)


def _held(value: Constraint | tuple[Constraint, ...] | None) -> tuple[Constraint, ...]:
    return (value,) if isinstance(value, Constraint) else value or ()
