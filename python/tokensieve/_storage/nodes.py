"""A constraint as a flat list of nodes, of which the last is the whole.

A node has a `kind` and that kind's `fields`. Its `links` are the fields that hold constraints, as
places in the list. They point backwards, so nothing recurses and a shared part is stored once.
"""

import json
from typing import Any

from .. import where
from .._constraints import (
    Choice,
    Constraint,
    Gbnf,
    JsonSchema,
    Lark,
    Regex,
    Text,
    Token,
    composition,
)
from .._constraints.calls import StructuralTag, Tools
from .._constraints.flat import Part, flatten
from .._display import brief
from .._subclasses import restore_state
from .migration import migrated

Node = dict[str, Any]

MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)

KINDS: dict[str, type[Constraint]] = {
    "regex": Regex,
    "named_regex": where._Named,
    "choice": Choice,
    "json_schema": JsonSchema,
    "lark": Lark,
    "gbnf": Gbnf,
    "text": Text,
    "token": Token,
    "tools": Tools,
    "structural_tag": StructuralTag,
    "delimiter": composition.Delimiter,
    "sequence": composition.Concatenation,
    "union": composition.Alternation,
    "intersection": composition.Intersection,
    "complement": composition.Complement,
    "repeat": composition.Repetition,
}
_NAMES = {kind: name for name, kind in KINDS.items()}


def to_source(kept: Constraint | list[Part]) -> bytes:
    """JSON text for the constraint, or its plain parts, that an index keeps."""
    parts = flatten(kept, plain=True) if isinstance(kept, Constraint) else kept
    return json.dumps(list(map(_node, parts)), separators=(",", ":")).encode()


def from_source(version: int, source: bytes) -> Constraint:
    return build(version, json.loads(source))


def to_pickle(constraint: Constraint) -> list[Node]:
    """Nodes that may hold a user's types, functions and subclasses."""
    return [
        _node(part) | ({} if part.kind in _NAMES else {"subclass": (part.kind, part.attributes)})
        for part in flatten(constraint, plain=False)
    ]


def _node(part: Part) -> Node:
    name = next(_NAMES[kind] for kind in part.kind.__mro__ if kind in _NAMES)
    return {"kind": name, "fields": part.fields, "links": part.links}


def build(version: int, nodes: list[Node]) -> Constraint:
    """The constraint that `nodes` meant in format `version`.

    Nodes that are malformed raise one of `MALFORMED`.
    """
    built: dict[int, Constraint] = {}
    for place, node in enumerate(nodes):
        if node["kind"] not in KINDS:
            raise ValueError(f"{brief(node['kind'])} is no kind of constraint")
        kind, fields = KINDS[node["kind"]], migrated(node["kind"], dict(node["fields"]), version)
        for name, to in dict(node["links"]).items():
            fields[name] = [built[at] for at in to] if isinstance(to, list) else built[to]
        # Such a part would be copied in, so a short list could stand for a vast one.
        if any(isinstance(part, kind) for part in fields.get("parts", ())):
            raise ValueError(f"one {node['kind']} is directly inside another")
        subclass, attributes = node.get("subclass", (kind, {}))
        built[place] = constraint = object.__new__(subclass)
        constraint._rebuild(kind, fields)
        restore_state(constraint, attributes)
    return built[len(nodes) - 1]
