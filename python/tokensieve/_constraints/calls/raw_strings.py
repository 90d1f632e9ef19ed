"""The strings that a JSON Schema allows, as bare text: no quotes and no escapes."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..._errors import ConstraintError
from ..._native import format_as_regex, pattern_as_regex, spend
from ..base import Alternation, Constraint
from ..pointers import child, inside, refusal
from ..regular import Choice, Regex

_UNSUPPORTED = ("if", "$dynamicRef", "$recursiveRef")
_MOST_LENGTH = 2**32 - 1
VISIT_WORK = 1000
"""The operations that stand for the Python that reads one subschema."""

Place = tuple[Any, str]
"""A subschema and its pointer."""


class Values(NamedTuple):
    """What a schema allows."""

    strings: Constraint | bool
    """True for every string, and False for none."""
    has_others: bool
    """Whether it may allow a value that is not a string."""


def resolve(root: Any, reference: object, pointer: str) -> Place:
    """The schema that the `$ref` of the schema at `pointer` names, and its place."""
    if isinstance(reference, str) and (reference == "#" or reference.startswith("#/")):
        target, place = root, unquote(reference[1:])
        try:
            for key in place.split("/")[1:]:
                key = key.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            pass
        else:
            return target, place
    raise refusal("XML parameters follow only references such as `#/$defs/name`", pointer)


class Reader:
    """Reads the parts of one schema, which must be well formed."""

    def __init__(self, root: Any, nullable: bool) -> None:
        self._root, self._nullable = root, nullable
        self._known: dict[int, Values] = {}

    def values(self, schema: Any, pointer: str) -> Values:
        if not isinstance(schema, Mapping):
            return Values(bool(schema), bool(schema))
        if id(schema) not in self._known:
            spend(VISIT_WORK)
            self._known[id(schema)] = self._read(schema, pointer)
        return self._known[id(schema)]

    def common(self, places: Sequence[Place]) -> Values:
        """What all of the schemas allow."""
        parts = [self.values(*place) for place in places]
        return Values(_all([part.strings for part in parts]), all(p.has_others for p in parts))

    def _read(self, schema: Mapping[str, Any], pointer: str) -> Values:
        parts = [self.values(*part) for part in members(schema, "allOf", pointer)]
        if "$ref" in schema:
            parts.append(self.values(*resolve(self._root, schema["$ref"], pointer)))
        if "type" in schema:
            kinds = {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
            parts.append(Values("string" in kinds, bool(kinds - {"string"})))
        if "enum" in schema:
            parts.append(_listed(schema["enum"]))
        if "const" in schema:
            parts.append(_listed([schema["const"]]))
        for keyword in ("anyOf", "oneOf"):
            if options := [self.values(*part) for part in members(schema, keyword, pointer)]:
                strings = [option.strings for option in options if option.strings is not False]
                union = _exactly_one(strings) if keyword == "oneOf" else _any(strings)
                parts.append(Values(union, any(option.has_others for option in options)))
        if "not" in schema and all(part.strings is not False for part in parts):
            banned = self.values(schema["not"], child(pointer, "not")).strings
            parts.append(Values(_complement(banned), schema["not"] not in ({}, True)))
        is_nullable = self._nullable and schema.get("nullable") is True
        has_others = is_nullable or all(part.has_others for part in parts)
        if any(part.strings is False for part in parts):
            return Values(False, has_others)
        for keyword in _UNSUPPORTED:
            if keyword in schema:
                reason = f"`{keyword}` cannot be enforced on a string in an XML parameter"
                raise refusal(reason, child(pointer, keyword))
        with inside(pointer):
            own = _keywords(schema)
        return Values(_all([*own, *(part.strings for part in parts)]), has_others)


def members(schema: Mapping[str, Any], keyword: str, pointer: str) -> list[Place]:
    return [(part, child(pointer, keyword, at)) for at, part in enumerate(schema.get(keyword, ()))]


def _listed(values: list[Any]) -> Values:
    strings = [value for value in values if isinstance(value, str)]
    return Values(Choice(strings) if strings else False, len(strings) < len(values))


def _keywords(schema: Mapping[str, Any]) -> list[Constraint | bool]:
    patterns = []
    if "minLength" in schema or "maxLength" in schema:
        least, most = schema.get("minLength", 0), schema.get("maxLength", _MOST_LENGTH)
        if least > min(most, _MOST_LENGTH):
            return [False]
        patterns.append(f"(?s:.){{{int(least)},{int(most) if most < _MOST_LENGTH else ''}}}")
    if "pattern" in schema:
        patterns.append(pattern_as_regex(schema["pattern"]))
    if "format" in schema:
        patterns.append(format_as_regex(schema["format"]) or "")
    return [Regex(pattern) for pattern in patterns if pattern]


def _all(parts: Sequence[Constraint | bool]) -> Constraint | bool:
    if any(part is False for part in parts):
        return False
    limits = [part for part in parts if isinstance(part, Constraint)]
    try:
        return reduce(operator.and_, limits) if limits else True
    except ConstraintError as error:
        # A plain ConstraintError says that no text is in all of them.
        if type(error) is not ConstraintError:
            raise
        return False


def _any(parts: Sequence[Constraint | bool]) -> Constraint | bool:
    if any(part is True for part in parts):
        return True
    limits = [part for part in parts if isinstance(part, Constraint)]
    return Alternation(limits) if limits else False


def _complement(part: Constraint | bool) -> Constraint | bool:
    return ~part if isinstance(part, Constraint) else not part


def _exactly_one(parts: Sequence[Constraint | bool]) -> Constraint | bool:
    def alone(at: int) -> Constraint | bool:
        others = _any([*parts[:at], *parts[at + 1 :]])
        return _all([parts[at], _complement(others)])

    spend(8 * len(parts) ** 2)
    return _any([alone(at) for at in range(len(parts))])
