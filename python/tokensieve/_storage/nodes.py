"""A constraint as a flat list of nodes, of which the last is the whole.

A node has a `kind` and that kind's `fields`. Its `links` are the fields that hold constraints, as
places in the list. They point backwards, so nothing recurses and a shared part is stored once.
A schema's format is no part of it, and lies within the fields, as a list of its own.
"""

import json
from typing import Any

from .._constraints import Choice, Constraint, Gbnf, JsonSchema, Lark, Quote, Regex, Text, Token
from .._constraints.base import Alternation, Complement, Concatenation, Intersection, Repetition
from .._constraints.calls import StructuralTag, Tools
from .._constraints.flat import Part, parts_of, sources
from .._constraints.text import Delimiter
from .._display import brief
from .._subclasses import added_state, own_class, restore_state
from ..grammars._database import Sql
from ..where import _Named
from .migration import migrated

Node = dict[str, Any]

MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)

KINDS: dict[str, type[Constraint]] = {
    "regex": Regex,
    "named_regex": _Named,
    "choice": Choice,
    "quote": Quote,
    "json_schema": JsonSchema,
    "lark": Lark,
    "gbnf": Gbnf,
    "sql": Sql,
    "text": Text,
    "token": Token,
    "tools": Tools,
    "structural_tag": StructuralTag,
    "delimiter": Delimiter,
    "sequence": Concatenation,
    "union": Alternation,
    "intersection": Intersection,
    "complement": Complement,
    "repeat": Repetition,
}
_NESTED = "$nodes"
_NAMES = {kind: name for name, kind in KINDS.items()}


def to_source(parts: list[Part]) -> bytes:
    """JSON text for the plain parts that an index keeps."""
    return json.dumps(list(map(_node, parts)), separators=(",", ":"), default=_nested).encode()


def _nested(constraint: Constraint) -> dict[str, list[Node]]:
    return {_NESTED: list(map(_node, sources(parts_of(constraint), plain=True)))}


def from_source(version: int, source: bytes) -> Constraint:
    def nested(data: dict[str, Any]) -> object:
        return build(version, data[_NESTED]) if isinstance(data.get(_NESTED), list) else data

    return build(version, json.loads(source, object_hook=nested))


def to_pickle(constraint: Constraint) -> list[Node]:
    """Nodes that may hold a user's types, functions and subclasses."""
    parts = parts_of(constraint)
    nodes = list(map(_node, sources(parts, plain=False)))
    for part, node in zip(parts, nodes, strict=True):
        if type(part) not in _NAMES:
            node["subclass"] = type(part), added_state(part)
    return nodes


def _node(part: Part) -> Node:
    kind, fields, links = part
    return {"kind": _NAMES[own_class(kind)], "fields": fields, "links": links}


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
