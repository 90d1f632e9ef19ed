"""The arguments of a call as XML-like parameters: strings as bare text, other values as JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple
from urllib.parse import quote

from ..._display import brief
from ..._errors import ConstraintError, LimitError
from ..._native import spend
from ..base import Alternation, Concatenation, Constraint
from ..json_text import from_json, to_json
from ..pointers import inside, refusal
from ..regular import Choice, Regex
from ..schema import JsonSchema
from ..text import Text
from .raw_strings import Place, Reader
from .reading import read_json
from .shapes import Shape, shapes

_ROOT = "urn:tokensieve:arguments"
_NOT_STRINGS = ["null", "boolean", "number", "array", "object"]
_KEY = '[^<>"\n]+'
_LOOKS_OUTSIDE = re.compile(r'"(?:\$(?:dynamicR|recursiveR|r)ef|\$schema)":').search
_PARAMETER_WORK = 6000
"""The operations that stand for the Python that reads one parameter."""
_WRITE_WORK = 40
"""The operations of writing one byte of a parameter's schema, which many shapes may share."""
_REREAD_WORK = 12
"""The operations of reading one byte of the document again."""


class Dialect(NamedTuple):
    """How a model family writes one parameter."""

    before_key: str
    before_string: str
    before_json: str
    close: str
    is_padded: bool = False
    """Whether a line feed on each side of a value is layout, and no part of it."""


def _deepseek(tag: str) -> Dialect:
    return Dialect(f'<{tag} name="', '" string="true">', '" string="false">', f"</{tag}>")


DIALECTS = {
    "qwen_xml": Dialect("<parameter=", ">", ">", "</parameter>", is_padded=True),
    "minimax_xml": Dialect('<parameter name="', '">', '">', "</parameter>"),
    "glm_xml": Dialect(
        "<arg_key>", "</arg_key><arg_value>", "</arg_key><arg_value>", "</arg_value>"
    ),
    "deepseek_xml": _deepseek("｜DSML｜parameter"),
    "deepseek_v4_1_xml": _deepseek("｜DSML｜ parameter"),
}


class _Parameter(NamedTuple):
    strings: Constraint | bool
    others: JsonSchema | None
    is_required: bool


class _Record(NamedTuple):
    declared: dict[str, _Parameter]
    undeclared: _Parameter | None


class Parameters:
    """The declared properties of an object in order, then any others. `schema` has been checked."""

    def __init__(self, schema: JsonSchema, dialect: Dialect) -> None:
        self._dialect = dialect
        self._options = {k: v for k, v in schema._fields.items() if k != "schema"}
        self._text = schema._text
        self._records: list[_Record] = []
        self._known: dict[str, JsonSchema] = {}
        self._line = Regex("\n?")
        root = from_json(self._text, parse_float=Decimal)
        self._reader = Reader(root, self._options.get("nullable", False))
        self._draft = (
            {"$schema": root["$schema"]} if isinstance(root, dict) and "$schema" in root else {}
        )
        forms, fault = [], refusal("XML parameters need a schema that allows an object", "")
        try:
            for shape in shapes(root, self._options.get("extra_properties") == "if_stated"):
                if isinstance(form := self._record(shape), Constraint):
                    forms.append(form)
                else:
                    fault = form
        except RecursionError:
            raise LimitError("a parameter's schema refers to itself, or nests too deeply") from None
        if not forms:
            raise fault
        self.constraint: Constraint = Alternation(forms)

    def _record(self, shape: Shape) -> Constraint | ConstraintError:
        """The parameters of one shape, or why it has none."""
        declared, undeclared, parts = {}, None, []
        for key, places in shape.places.items():
            parameter = declared[key] = self._parameter(places, key in shape.required)
            if (part := self._written(Choice([key]), parameter)) is not None:
                parts.append(part if parameter.is_required else part.repeat(0, 1))
            elif parameter.is_required:
                return refusal(f"{brief(key)} is required, but has no valid value", places[0][1])
        if shape.others is not None and all(own is not False for own, _ in shape.others):
            undeclared = self._parameter(shape.others, False)
            keys = Regex(_KEY) & ~Choice(list(declared)) if declared else Regex(_KEY)
            if (part := self._written(keys, undeclared)) is not None:
                parts.append(part.repeat())
        self._records.append(_Record(declared, undeclared))
        return Concatenation(parts)

    def _parameter(self, places: list[Place], is_required: bool) -> _Parameter:
        spend(_PARAMETER_WORK)
        strings, has_others = self._reader.common(places)
        return _Parameter(strings, self._others(places) if has_others else None, is_required)

    def _written(self, key: Constraint, parameter: _Parameter) -> Constraint | None:
        dialect, (strings, others, _) = self._dialect, parameter
        forms = []
        if strings is not False:
            forms.append(dialect.before_string + self._string(strings))
        is_covered = strings is True and dialect.before_json == dialect.before_string
        if others is not None and not is_covered:
            padded = [self._line, others, self._line] if dialect.is_padded else [others]
            forms.append(Concatenation([dialect.before_json, *padded, dialect.close]))
        if not forms:
            return None
        return Concatenation([dialect.before_key, key, Alternation(forms), self._line])

    def _others(self, places: list[Place]) -> JsonSchema:
        """The values that are valid at all of `places`, and are not strings."""
        own = [schema for schema, _ in places] or [True]
        spend(_WRITE_WORK * len(text := to_json(own)))
        if text not in self._known:
            schema, options = {"type": _NOT_STRINGS, **self._draft, "allOf": own}, self._options
            if _LOOKS_OUTSIDE(text):
                spend(_REREAD_WORK * len(self._text))
                references = [{"$ref": f"{_ROOT}#{quote(pointer)}"} for _, pointer in places]
                schema = {"type": _NOT_STRINGS, "allOf": references}
                resources = {**options.get("resources", {}), _ROOT: self._text}
                options = {**options, "resources": resources}
            with inside(places[0][1] if places else ""):
                self._known[text] = JsonSchema(schema, **options)
        return self._known[text]

    def _string(self, strings: Constraint | bool) -> Constraint:
        """The value and the closing tag."""
        close = self._dialect.close
        if not isinstance(strings, Constraint):
            return Text(until=close)
        value = strings & Text(excluding=[close])
        if not self._dialect.is_padded:
            return value + close
        # Without its layout, a value's own line feeds at either end would be taken for it.
        return (("\n" + value + "\n") | (value & Regex(r"(?s)(?!\n).*(?<!\n)"))) + close

    def read(self, text: str, start: int) -> Iterator[tuple[str, int]]:
        """Each valid reading of the parameters at `start`, as JSON text, with its end.

        A key or a JSON string may hold a tag, so there can be several.
        """
        for record in self._records:
            yield from self._readings(record, text, start)

    def _readings(self, record: _Record, text: str, start: int) -> Iterator[tuple[str, int]]:
        dialect, parameters = self._dialect, list(record.declared.items())
        any_key = re.compile(f"{re.escape(dialect.before_key)}({_KEY})")
        pending: list[tuple[int, int, tuple[str, ...]]] = [(0, start, ())]
        tried = set()
        while pending:
            done, at, members = pending.pop()
            if (done, at) in tried:
                continue
            tried.add((done, at))
            if done < len(parameters):
                (key, parameter), done = parameters[done], done + 1
                if not parameter.is_required:
                    pending.append((done, at, members))
            else:
                found = any_key.match(text, at)
                if found is None:
                    yield "{" + ", ".join(members) + "}", at
                if found is None or found[1] in record.declared or record.undeclared is None:
                    continue
                key, parameter = found[1], record.undeclared
            if text.startswith(opening := dialect.before_key + key + dialect.before_string, at):
                for value, end in self._values(parameter, text, at + len(opening)):
                    member = f"{json.dumps(key)}: {value}"
                    pending.append((done, end + text.startswith("\n", end), (*members, member)))

    def _values(self, parameter: _Parameter, text: str, start: int) -> Iterator[tuple[str, int]]:
        """The readings of one value, the likeliest last, each with the end of its closing tag."""
        close = self._dialect.close
        if (first := text.find(close, start)) < 0:
            return
        strings, others, _ = parameter
        bare = text[start:first].removeprefix("\n").removesuffix("\n")
        if others is not None and others.matches(bare):
            yield bare, first + len(close)
            return
        if strings.matches(bare) if isinstance(strings, Constraint) else strings:
            yield json.dumps(bare), first + len(close)
        if others is not None and strings is not True:
            for value, end in read_json(others, text, start):
                if text.startswith(close, end := end + text.startswith("\n", end)):
                    yield value, end + len(close)


def bare_string(schema: JsonSchema, excluding: Sequence[str]) -> Constraint | None:
    """The text of a schema that is one parameter's string, not an object; else None."""
    root = from_json(schema._text, parse_float=Decimal)
    if not isinstance(root, dict) or root.get("type") != "string":
        return None
    try:
        strings = Reader(root, False).values(root, "").strings
    except RecursionError:
        raise LimitError("a parameter's schema refers to itself, or nests too deeply") from None
    if strings is False:
        raise refusal("no string is valid", "")
    return Text(excluding=excluding) if strings is True else strings & Text(excluding=excluding)
