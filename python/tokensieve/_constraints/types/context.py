"""What the surroundings of a value ask of it, and the keywords that say so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..._errors import ConstraintError
from ..json_text import child
from .nodes import Node

Schema = dict[str, Any]
"""A part of a JSON Schema."""

BOUNDS = ("gt", "ge", "lt", "le")
LENGTHS = ("min_length", "max_length")


class NoJsonForm(ConstraintError):
    """Pydantic accepts no JSON here, so leaving out this alternative or field loses nothing."""


class Check(NamedTuple):
    """A `Field` constraint that Pydantic applies to the parsed value, outside the value's node."""

    name: str
    value: Any
    apply: Callable[[Any], Any]


class Bound(NamedTuple):
    value: Any
    is_lower: bool
    is_inclusive: bool

    def admits(self, value: Any) -> bool:
        if value == self.value:
            return self.is_inclusive
        return bool(value > self.value) == self.is_lower


@dataclass(frozen=True)
class Context:
    """What a node inherits from the nodes around it."""

    pointer: str = ""
    config: Node = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    is_key: bool = False
    """The value is the key of a dict, so its JSON form is a string."""
    is_hashed: bool = False
    """The value goes into a set."""
    is_counted: bool = False
    """A minimum size counts distinct values, so different texts must give different ones."""
    is_mixed: bool = False
    """Counted values may be of several kinds, and in Python a Boolean equals an integer."""

    def inside(self, *steps: object) -> "Context":
        """The context of a member of the container that stands here."""
        return replace(self, pointer=child(self.pointer, *steps), checks=(), is_key=False)

    def refusal(
        self, reason: str, kind: type[ConstraintError] = ConstraintError
    ) -> ConstraintError:
        where = f" (at {self.pointer[-200:]})" if self.pointer else ""
        return kind(reason + where, self.pointer)

    def expect(self, node: Node, *names: str) -> None:
        """Refuses any check but those named, which the caller goes on to enforce."""
        for check in self.checks:
            if check.name not in names:
                raise self.refusal(f"`{check.name}` cannot be enforced on a {node['type']} value")

    def expect_one_spelling(self, node: Node) -> None:
        """For a kind of value that several texts can spell."""
        if self.is_counted:
            raise self.refusal(
                f"`min_length` above 1 cannot be enforced on distinct {node['type']} values, "
                "since different texts can give equal ones"
            )

    def expect_no_boolean(self) -> None:
        if self.is_mixed:
            self.expect_one_spelling({"type": "Boolean or other"})

    def values(self, node: Node, name: str) -> list[Any]:
        """Every setting of one constraint, from the node and from the checks around it."""
        values = [node.get(name), *(check.value for check in self.checks if check.name == name)]
        return [value for value in values if value is not None]

    def bounds(self, node: Node) -> list[Bound]:
        return [Bound(v, n[0] == "g", n[1] == "e") for n in BOUNDS for v in self.values(node, n)]

    def lengths(self, node: Node) -> tuple[int, int | None]:
        least, most = (self.values(node, name) for name in LENGTHS)
        return max(least, default=0), min(most, default=None)


Translate = Callable[[Node, Context], Schema]


def sizes(unit: str, least: int, most: int | None) -> Schema:
    """The keywords that bound a count of "Length", "Items" or "Properties"."""
    lower = {f"min{unit}": least} if least else {}
    return lower if most is None else {**lower, f"max{unit}": most}


def all_of(*parts: Schema) -> Schema:
    merged: Schema = {}
    for part in parts:
        if merged.keys() & part.keys():
            merged["allOf"] = [*merged.get("allOf", ()), part]
        else:
            merged.update(part)
    return merged


def any_of(choices: Iterable[Schema]) -> Schema:
    listed = list(choices)
    if len(listed) == 1:
        return listed[0]
    return {"anyOf": listed} if listed else {"not": {}}


def spelt(*patterns: str) -> Schema:
    """The strings that one of `patterns` matches from end to end."""
    return {"type": "string", "pattern": f"^(?:{'|'.join(patterns)})$"}
