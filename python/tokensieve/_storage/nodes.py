"""A constraint as a flat list of nodes, of which the last is the whole.

A node has a `kind` and that kind's `fields`. Its `links` are the fields that hold constraints, as
places in the list. They point backwards, so nothing recurses and a shared part is stored once.
"""

import json
from typing import Any

from .. import where
from .._constraints import Choice, Constraint, Gbnf, JsonSchema, Lark, Regex, Text, Token
from .._constraints import composition as parts
from .._constraints.base import brief
from .._constraints.calls import StructuralTag, Tools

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
    "delimiter": parts.Delimiter,
    "sequence": parts.Concatenation,
    "union": parts.Alternation,
    "intersection": parts.Intersection,
    "complement": parts.Complement,
    "repeat": parts.Repetition,
}
_NAMES = {kind: name for name, kind in KINDS.items()}


def to_source(constraint: Constraint) -> bytes:
    """JSON text for the language of `constraint`, without what only `parse` needs."""
    return json.dumps(flatten(constraint, plain=True), separators=(",", ":")).encode()


def from_source(source: bytes) -> Constraint:
    return build(json.loads(source))


def flatten(root: Constraint, plain: bool) -> list[Node]:
    """Unless `plain`, nodes may hold a user's types and functions."""
    nodes: list[Node] = []
    places: dict[int, int] = {}
    pending = [root]
    while pending:
        constraint = pending.pop()
        if id(constraint) in places:
            continue
        fields = constraint._fields(plain)
        linked = {name: value for name, value in fields.items() if _parts(value)}
        missing = [p for value in linked.values() for p in _parts(value) if id(p) not in places]
        if missing:
            pending += [constraint, *reversed(missing)]
            continue
        kind = next(filter(_NAMES.__contains__, type(constraint).__mro__))
        node: Node = {
            "kind": _NAMES[kind],
            "fields": {name: value for name, value in fields.items() if name not in linked},
            "links": {
                name: [places[id(p)] for p in to] if isinstance(to, tuple) else places[id(to)]
                for name, to in linked.items()
            },
        }
        if not plain and type(constraint) is not kind:
            node["subclass"] = type(constraint), getattr(constraint, "__dict__", {})
        places[id(constraint)] = len(nodes)
        nodes.append(node)
    return nodes


def _parts(value: object) -> tuple[Constraint, ...]:
    values = value if isinstance(value, tuple) else (value,)
    return values if values and isinstance(values[0], Constraint) else ()


def build(nodes: list[Node]) -> Constraint:
    """Nodes that are malformed raise one of `MALFORMED`."""
    built: dict[int, Constraint] = {}
    for place, node in enumerate(nodes):
        if node["kind"] not in KINDS:
            raise ValueError(f"{brief(node['kind'])} is no kind of constraint")
        kind, fields = KINDS[node["kind"]], dict(node["fields"])
        for name, to in dict(node["links"]).items():
            fields[name] = [built[at] for at in to] if isinstance(to, list) else built[to]
        # Such a part would be copied in, so a short list could stand for a vast one.
        if any(isinstance(part, kind) for part in fields.get("parts", ())):
            raise ValueError(f"one {node['kind']} is directly inside another")
        subclass, attributes = node.get("subclass", (kind, {}))
        built[place] = constraint = object.__new__(subclass)
        constraint._rebuild(kind, fields)
        if attributes:
            vars(constraint).update(attributes)
    return built[len(nodes) - 1]
