"""A constraint in a few words, for a model's prompt.

Invariant: a description is short and quick to make, whatever the size of the constraint.
"""

import json
import textwrap
from typing import Any, NamedTuple

from .._caches import constraint_cache
from .base import Constraint
from .formats import for_prompt
from .json_text import from_json, referred
from .quote import Quote
from .regular import Choice, Regex
from .schema import JsonSchema

_MOST_CHARACTERS = 3000
_MOST_DEPTH = 6
_MOST_SCHEMAS = 400
_LONGEST_NOTE = 300
_LONGEST_OPTIONS = 400
_LONGEST_PATTERN = 80
_QUOTE = "a passage copied exactly from the text"
_FORMATS = {"date": '"YYYY-MM-DD"', "time": '"HH:MM:SS"', "date-time": '"YYYY-MM-DDTHH:MM:SS"'}
_ANY = "..."


class Description(NamedTuple):
    form: str
    """It follows the words "reply only with"."""
    notes: tuple[str, ...] = ()
    """What the schema's author says of its parts."""

    def __str__(self) -> str:
        return "\n".join([self.form, *self.notes])


@constraint_cache(128)
def description(constraint: Constraint) -> Description | None:
    """None for a constraint that has no short description, such as a grammar."""
    if isinstance(constraint, JsonSchema):
        return _of_schema(constraint)
    if isinstance(constraint, Choice):
        options = _listed(list(constraint.options), ", ")
        return Description(f"one of these, without quotes: {options}") if options else None
    if isinstance(constraint, Quote):
        return Description(f"{_QUOTE}.")
    if isinstance(constraint, Regex) and len(constraint.pattern) <= _LONGEST_PATTERN:
        return Description(f"text that matches this regular expression: {constraint.pattern}")
    return None


def _of_schema(constraint: JsonSchema) -> Description:
    root = None
    if constraint._type is not None:
        from .types import published

        root = published(constraint._type)
    root = for_prompt(root or from_json(constraint._text), constraint._formats)
    for depth in range(_MOST_DEPTH, 0, -1):
        sketch = _Sketch(root)
        form = sketch.of(root, "", depth)
        if len(form) <= _MOST_CHARACTERS // 2:
            break
    else:
        form = _ANY
    notes, room = [], _MOST_CHARACTERS - len(form)
    # What is said of the outer fields matters most.
    for note in sorted(sketch.notes, key=sketch.notes.__getitem__):
        if (room := room - len(note) - 1) >= 0:
            notes.append(note)
    if form.startswith(("{", "[")):
        return Description(f"JSON in this form:\n{form}", tuple(notes))
    return Description("JSON." if form == _ANY else f"this JSON value: {form}", tuple(notes))


class _Sketch:
    """JSON with a word in the place of each value. It may allow more than the schema does."""

    def __init__(self, root: object) -> None:
        self._root, self._left, self._open = root, _MOST_SCHEMAS, set[str]()
        self.notes: dict[str, int] = {}
        """Each with the depth of its field."""

    def of(self, schema: Any, name: str, depth: int) -> str:
        self._left -= 1
        if not isinstance(schema, dict) or self._left < 0:
            return _ANY
        if isinstance(note := schema.get("description"), str) and note.strip():
            note = textwrap.shorten(note[: 2 * _LONGEST_NOTE], _LONGEST_NOTE, placeholder=" ...")
            self.notes.setdefault(f"{name}: {note}" if name else note, name.count("."))
        if "const" in schema or "enum" in schema:
            values = [schema["const"]] if "const" in schema else schema["enum"]
            if options := _listed(values, " | "):
                return options
        if "properties" in schema or not schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"}:
            return self._typed(schema, name, depth)
        if isinstance(reference := schema.get("$ref"), str):
            return self._referred(reference, name, depth)
        key = next((key for key in ("anyOf", "oneOf", "allOf") if key in schema), "")
        parts = schema[key] if isinstance(schema.get(key), list) else []
        forms = dict.fromkeys(self.of(part, name, depth) for part in parts[:_MOST_SCHEMAS])
        known = [form for form in forms if form != _ANY]
        return (" & " if key == "allOf" else " | ").join(known) or self._typed(schema, name, depth)

    def _referred(self, reference: str, name: str, depth: int) -> str:
        if reference in self._open or len(self._open) > 20:
            return _ANY
        target, _ = referred(reference, self._root, {})
        self._open.add(reference)
        form = self.of(target, name, depth)
        self._open.remove(reference)
        return form

    def _typed(self, schema: dict[str, Any], name: str, depth: int) -> str:
        kinds = schema.get("type") or ("object" if "properties" in schema else [])
        kinds = kinds if isinstance(kinds, list) else [kinds]
        return " | ".join(self._kind(str(kind), schema, name, depth) for kind in kinds) or _ANY

    def _kind(self, kind: str, schema: dict[str, Any], name: str, depth: int) -> str:
        if kind == "string":
            return _string(schema)
        if kind == "number":
            # Told only "number", a small model often leaves out the point.
            return "decimal number"
        if kind == "array" and depth:
            if isinstance(first := schema.get("prefixItems", schema.get("items")), list):
                items = (self.of(item, name, depth - 1) for item in first[:_MOST_SCHEMAS])
                return f"[{', '.join(items)}]"
            return f"[{self.of(schema.get('items'), name, depth - 1)}, ...]"
        if kind != "object" or not depth:
            return kind
        if not isinstance(properties := schema.get("properties"), dict) or not properties:
            return f"{{key: {self.of(schema.get('additionalProperties'), name, depth - 1)}}}"
        required, members = schema.get("required"), []
        for key, part in [*properties.items()][:_MOST_SCHEMAS]:
            form = self.of(part, f"{name}.{key}" if name else key, depth - 1)
            is_required = isinstance(required, list) and key in required
            members.append(f"{_json(key)}: {form}{'' if is_required else ' (optional)'}")
        return f"{{{', '.join(members)}}}"


def _string(schema: dict[str, Any]) -> str:
    form, pattern = schema.get("format"), schema.get("pattern")
    if isinstance(form, str):
        return _FORMATS.get(form) or f"string ({_QUOTE if form == 'quote' else form[:40]})"
    is_short = isinstance(pattern, str) and len(pattern) <= _LONGEST_PATTERN
    return f"string (matching {pattern})" if is_short else "string"


def _listed(values: object, gap: str) -> str | None:
    """A part of a list would be misleading, so a long one is left out."""
    if not isinstance(values, list) or len(values) > _LONGEST_OPTIONS:
        return None
    if any(isinstance(value, dict | list) for value in values):
        return None
    text = gap.join(map(_json, values))
    return text if len(text) <= _LONGEST_OPTIONS else None


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
