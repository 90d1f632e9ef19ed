"""How a template writes a call's arguments: as one JSON value, or field by field."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .markers import KEY, VALUE, markers, shared_end, shared_start
from .probes import Arguments, not_understood, skeleton

KEYS = ("tqzkeya", "tqzkeyb", "tqzkeyc")
VALUES = ("tqzvaluea", "tqzvalueb")
ONE = {KEYS[0]: VALUES[0]}

_TWO = dict(zip(KEYS, VALUES, strict=False))
_AWKWARD = "\"'\\\n\t<>&"
_SAMPLES: dict[str, Any] = {
    "integer": 7351,
    "number": 73.51,
    "boolean": True,
    "null": None,
    "array": list(VALUES),
    "object": dict(zip(KEYS[1:], VALUES, strict=True)),
}

Form = dict[str, Any]
Span = tuple[int, int]


@dataclass(frozen=True)
class Style:
    data: str | dict[str, Any]
    text: str | None
    """How `ONE` is written, unless as JSON, whose indentation may vary."""
    garbles_strings: bool = False
    """Whether the template leaves out quotes that the model writes."""

    def replace(self, text: str, slot: str) -> str:
        """`text` with `slot` in place of each spelling of `ONE`."""
        if self.text is not None:
            return text.replace(self.text, slot)
        return re.sub(rf'\{{\s*"{KEYS[0]}"\s*:\s*"{VALUES[0]}"\s*\}}', slot, text)


def style_of(write: Callable[[Arguments], str | None]) -> Style:
    """The style of a template that writes a call with given arguments as `write` does."""
    one, two = skeleton(write(ONE) or ""), skeleton(write(_TWO) or "")
    if _json_span(two, _TWO):
        return Style("json", None)
    if repr(_TWO) in two:
        return Style("python", repr(ONE))
    places = [two.find(word) for field in _TWO.items() for word in field]
    if -1 in places or places != sorted(places):
        raise not_understood("it does not write each argument's name and then its value")
    if f'\\"{KEYS[0]}' in one:
        raise not_understood("it writes the arguments as JSON inside a JSON string")
    return _Fields(write, one, two).style()


def _json_span(text: str, value: object) -> Span | None:
    """Where `text` has `value` as JSON, with any spacing. The last such place."""
    decode = json.JSONDecoder().raw_decode
    for start in reversed([m.start() for m in re.finditer(re.escape(json.dumps(value)[0]), text)]):
        try:
            found, end = decode(text, start)
        except (ValueError, RecursionError):
            continue
        if found == value and type(found) is type(value):
            return start, end
    return None


class _Fields:
    """`head · field · (separator · field)* · tail`, as one field and two show them."""

    def __init__(self, write: Callable[[Arguments], str | None], one: str, two: str) -> None:
        self._write = write
        self._head, _, rest = one.partition(KEYS[0])
        self._before, _, rest = rest.partition(VALUES[0])
        rest = rest.replace(KEYS[0], KEY)
        gap = two.partition(VALUES[0])[2].partition(KEYS[1])[0].replace(KEYS[0], KEY) + VALUE
        closing = shared_start(gap, rest)
        # The next field and the tail may start alike, on a line of their own.
        lines = closing.rpartition("\n")[0]
        self._after = lines.rstrip() or closing.rstrip() or closing
        self._tail, gap = rest[len(self._after) :], gap[len(self._after) :]
        self._before_key = shared_end(gap, self._head + VALUE)[:-1].lstrip()
        self._separator = gap[: -1 - len(self._before_key)]
        self._is_pythons = self._head.rstrip().endswith("(") and self._before.strip()[:1] == "="

    def style(self) -> Style:
        if KEY in self._tail or KEYS[0] in self._before:
            raise not_understood("it writes an argument's name twice")
        forms = self._string_forms()
        is_bare = not forms
        written = {kind: self._written(value) for kind, value in _SAMPLES.items()}
        for kind, text in written.items():
            if text is not None and (form := _literal_form(text, _SAMPLES[kind])):
                forms.append({"types": [kind], **form})
        after_key = shared_start(self._before, *(form["before"] for form in forms))
        data: dict[str, Any] = {"before_key": self._before_key, "separator": self._separator}
        for kind in ("object", "array"):
            if (text := written[kind]) and all(kind not in form["types"] for form in forms):
                forms += self._nested_form(kind, text, after_key, data)
        after_key = shared_start(after_key, *(form["before"] for form in forms))
        if "before_item" not in data:
            after_key = after_key.rstrip("\n")
        if self._is_pythons:
            after_key, forms = self._before.rstrip("\"'"), _as_python(forms, self._before, data)
            # A model may copy a history that has no quotes. A lone ")" is too weak an end for that.
            if is_bare and self._separator.strip() and self._tail.startswith(")]"):
                forms.append({"types": ["string"], "as": "text", "before": after_key, "after": ""})
        for form in forms:
            form["before"] = form["before"].removeprefix(after_key)
            form["after"] = form["after"].replace(KEY, "{key}")
        data |= {"after_key": after_key, "forms": _merged(forms)}
        if following := markers(self._tail):
            data["followed_by"] = ")" if self._is_pythons else following[0]
        return Style(data, self._field(KEYS[0], VALUES[0]), is_bare)

    def _field(self, key: str, value: str) -> str:
        return self._before_key + key + self._before + value + self._after.replace(KEY, key)

    def _written(self, value: object) -> str | None:
        """What stands between the key and the call's tail, for this value."""
        text = skeleton(self._write({KEYS[0]: value}) or "")
        head, found, rest = text.partition(KEYS[0])
        if not (found and head == self._head and rest.endswith(self._tail)):
            return None
        return rest[: len(rest) - len(self._tail)].replace(KEYS[0], KEY)

    def _string_forms(self) -> list[Form]:
        plain = {"types": ["string"], "as": "text", "before": self._before, "after": self._after}
        value = VALUES[0].join(["", *_AWKWARD, ""])
        text = self._written(value) or ""
        if form := _literal_form(text, value):
            # Some templates quote a string only if they must.
            is_always = self._before[:-1] == form["before"]
            return [{"types": ["string"], **form}, *([] if is_always else [plain])]
        if not self._after and self._is_pythons:
            return []
        if not self._after:
            raise not_understood("nothing marks the end of a string argument")
        before, *spellings, after = (text or VALUES[0]).split(VALUES[0])
        if len(spellings) != len(_AWKWARD):
            return [plain]
        pairs = zip(_AWKWARD, spellings, strict=True)
        escapes = {char: spelt for char, spelt in pairs if spelt.strip() and spelt != char}
        other = plain | {"before": before, "after": after}
        escaped = other | {"escapes": escapes} if escapes else other
        return [escaped] if other == plain else [plain, escaped]

    def _nested_form(self, kind: str, text: str, after_key: str, data: Form) -> list[Form]:
        """The form of an object or an array that is written in fields. It adds to `data`."""
        if kind == "object":
            items = [self._field(key, value) for key, value in _SAMPLES[kind].items()]
        else:
            gap = text.partition(VALUES[0])[2].partition(VALUES[1])[0]
            named = re.search(f"{re.escape(self._before_key)}(\\w+){re.escape(self._before)}$", gap)
            if named:
                data["item_key"] = named[1]
                items = [self._field(named[1], value) for value in VALUES]
            else:
                opener = self._before.removeprefix(after_key)
                lead = gap.removeprefix(self._after + self._separator)
                data["before_item"] = lead.removesuffix(opener)
                items = [lead + value + self._after for value in VALUES]
        before, found, after = text.partition(self._separator.join(items))
        return [{"types": [kind], "as": "nested", "before": before, "after": after}] * bool(found)


def _literal_form(text: str, value: object) -> Form | None:
    """The form of `value` in `text`, if it is there as JSON or as Python writes it."""
    kind, span = "json", _json_span(text, value)
    if span is None and (start := text.rfind(repr(value))) >= 0:
        kind, span = "python", (start, start + len(repr(value)))
    return span and {"as": kind, "before": text[: span[0]], "after": text[span[1] :]}


def _as_python(forms: list[Form], before: str, data: Form) -> list[Form]:
    """A model that writes `f(a=1)` writes Python, even where its template's history does not."""
    literal = {"as": "python", "before": before.rstrip("\"'"), "after": ""}
    forms = [form | {"as": "python"} if form["as"] == "json" else form for form in forms]
    strings = next((form for form in forms if form["types"] == ["string"]), None)
    if strings is None:
        forms.append({"types": ["string"], **literal})
    elif strings["as"] == "text" and strings["after"] == "'":
        forms.append({"types": ["string"], **literal, "as": "json"})
    forms += [
        {"types": [kind], **literal}
        for kind in _SAMPLES
        if {"types": [kind], **literal} not in forms
    ]
    if not data["separator"].strip():
        forms += [form | {"after": form["after"] + ", "} for form in forms]
    return forms


def _merged(forms: list[Form]) -> list[Form]:
    """Equal forms as one. A type that the template drops or garbles is written as numbers are."""
    listed = {kind for form in forms for kind in form["types"]}
    merged: dict[str, Form] = {}
    for form in forms:
        types = list(form.pop("types"))
        if types == ["integer"]:
            types += [kind for kind in _SAMPLES if kind not in listed]
        merged.setdefault(json.dumps(form), {"types": [], **form})["types"] += types
    return list(merged.values())
