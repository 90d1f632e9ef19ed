"""The sets of keys that a schema's objects may have, for formats that write keys one by one.

Invariant: an object is valid if it has a shape's required keys, no key that the shape lacks, and
values that are valid at all of their places.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, product
from typing import Any, NamedTuple

from ..._native import spend
from ..pointers import child, refusal
from .raw_strings import VISIT_WORK, Place, members, resolve

_UNSUPPORTED = (
    *("not", "if", "enum", "const", "$dynamicRef", "$recursiveRef"),
    *("dependencies", "dependentRequired", "dependentSchemas", "patternProperties"),
    *("propertyNames", "minProperties", "maxProperties"),
)
_KEY_WORK = 200
"""The operations that stand for the Python that looks at one key of one subschema."""


class Shape(NamedTuple):
    places: dict[str, list[Place]]
    """For each key, in order, the schemas that its value must meet."""
    required: set[str]
    others: list[Place] | None
    """The same for any other key, or None if there may be none."""


class _Part(NamedTuple):
    body: Mapping[str, Any]
    pointer: str
    evaluated: frozenset[str]
    """The keys that it and its subschemas declare."""


class _Way(NamedTuple):
    """One choice among a schema's alternatives: all of `parts`, and none of `rivals`."""

    parts: tuple[_Part, ...] = ()
    rivals: tuple["_Way", ...] = ()

    def keys(self, keyword: str) -> dict[str, None]:
        keys = [key for part in self.parts for key in part.body.get(keyword, ())]
        spend(_KEY_WORK * (1 + len(keys) + len(self.parts)))
        return dict.fromkeys(keys)

    def places(self, key: str | None) -> Iterator[Place]:
        """The schemas for the value of `key`, where None stands for an undeclared key."""
        spend(_KEY_WORK * len(self.parts))
        for body, pointer, evaluated in self.parts:
            if key is not None and key in body.get("properties", ()):
                yield body["properties"][key], child(pointer, "properties", key)
            elif "additionalProperties" in body:
                yield body["additionalProperties"], child(pointer, "additionalProperties")
            elif "unevaluatedProperties" in body and key not in evaluated:
                yield body["unevaluatedProperties"], child(pointer, "unevaluatedProperties")


def shapes(root: Any, if_stated: bool) -> Iterator[Shape]:
    """The shapes of a checked schema. Only with `if_stated` do any have undeclared keys."""
    for way in _ways(root, root, ""):
        required = way.keys("required")
        places = {key: list(way.places(key)) for key in way.keys("properties") | required}
        for rival in way.rivals:
            if not any(_differ(places[key], list(rival.places(key))) for key in required):
                places[_left_out(rival, required)] = [(False, "")]
        others = list(way.places(None))
        is_open = bool(others) or not any("properties" in part.body for part in way.parts)
        yield Shape(places, set(required), others if if_stated and is_open else None)


def _ways(root: Any, schema: Any, pointer: str) -> list[_Way]:
    spend(VISIT_WORK)
    if not isinstance(schema, Mapping):
        return [_Way()] if schema else []
    if "object" not in schema.get("type", "object"):
        return []
    for keyword in _UNSUPPORTED:
        if keyword in schema:
            reason = f"`{keyword}` cannot be enforced here on XML parameters"
            raise refusal(reason, child(pointer, keyword))
    factors = [_ways(root, *member) for member in members(schema, "allOf", pointer)]
    if "$ref" in schema:
        factors.append(_ways(root, *resolve(root, schema["$ref"], pointer)))
    for keyword in ("anyOf", "oneOf"):
        if branches := [_ways(root, *member) for member in members(schema, keyword, pointer)]:
            factors.append(list(_exclusive(branches) if keyword == "oneOf" else chain(*branches)))
    ways = []
    for chosen in product(*factors):
        parts = (_Part(schema, pointer, frozenset()), *(p for way in chosen for p in way.parts))
        own = parts[0]._replace(evaluated=frozenset(_Way(parts).keys("properties")))
        rivals = tuple(chain.from_iterable(way.rivals for way in chosen))
        spend(len(rivals))
        ways.append(_Way((own, *parts[1:]), rivals))
    return ways


def _exclusive(branches: list[list[_Way]]) -> Iterator[_Way]:
    for at, ways in enumerate(branches):
        rivals = tuple(chain(*branches[:at], *branches[at + 1 :]))
        spend(_KEY_WORK * (len(branches) + len(rivals) * len(ways)))
        yield from (way._replace(rivals=way.rivals + rivals) for way in ways)


def _differ(ours: list[Place], theirs: list[Place]) -> bool:
    """Whether no value is valid at both, as far as `false`, `const` and `enum` tell."""
    values: list[Any] | None = None
    for schema, _ in (*ours, *theirs):
        if schema is False:
            return True
        if isinstance(schema, Mapping) and ("const" in schema or "enum" in schema):
            listed = [schema["const"]] if "const" in schema else schema["enum"]
            spend(4 * len(listed) * len(values or ()))
            values = listed if values is None else [value for value in values if value in listed]
    return values == []


def _left_out(rival: _Way, required: Mapping[str, None]) -> str:
    """A key without which an object cannot be valid under `rival` too."""
    for key in rival.keys("required"):
        if key not in required:
            return key
    reason = "in XML parameters, the branches of `oneOf` need different required keys or constants"
    raise refusal(reason, rival.parts[0].pointer if rival.parts else "")
