"""Constraints as the formats of a schema's strings, and as annotations of `str`."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from .._display import brief
from .._errors import NoValidOutput
from .base import Constraint
from .json_text import from_json, to_json
from .regular import Choice, Regex

KEYWORD = "x-tokensieve"
"""It spells out a format within a schema."""

_LONGEST_SHOWN = 300


class Annotation:
    """The validator that Pydantic runs for `Annotated[str, constraint]`."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint

    def __call__(self, given: object, handler: Callable[[object], object]) -> object:
        value = handler(given)
        if not isinstance(given, str):
            return value
        try:
            parsed = self.constraint.parse(given)
        except NoValidOutput as error:
            raise ValueError(str(error)) from None
        # A quote's text comes back with its offsets.
        return (
            parsed if type(value) is str and type(parsed) is not str and parsed == value else value
        )

    def __repr__(self) -> str:
        return brief(self.constraint)

    def describe(self, source: object, handler: Callable[[object], object]) -> dict[str, Any]:
        function = {"type": "no-info", "function": self}
        return {"type": "function-wrap", "function": function, "schema": handler(source)}


class _PydanticHook:
    """Only instances have it. On a class, Pydantic would take it for that of a field's type."""

    def __get__(self, constraint: Constraint | None, kind: type) -> Callable[..., object]:
        if constraint is None:
            raise AttributeError("__get_pydantic_core_schema__")
        return Annotation(constraint).describe


Constraint.__get_pydantic_core_schema__ = _PydanticHook()  # type: ignore[attr-defined]


def kind_of(constraint: Constraint) -> str:
    """A word for it, where its source would be too long."""
    return type(constraint).__name__.lstrip("_").lower()


def checked(formats: Mapping[str, Constraint]) -> dict[str, Constraint]:
    """A copy of the option `formats`, in the order of the names."""
    if not isinstance(formats, Mapping):
        raise TypeError(f"formats must map names to constraints, not be {brief(formats)}")
    for name, constraint in formats.items():
        if not isinstance(name, str) or not isinstance(constraint, Constraint):
            found = f"{brief(name)} to {brief(constraint)}"
            raise TypeError(f"formats must map names to constraints, such as a Regex, not {found}")
    return dict(sorted(formats.items()))


def hint(constraint: Constraint) -> dict[str, Any]:
    """Keywords that tell a model of a string's constraint, in few words."""
    if isinstance(constraint, Regex) and len(pattern := constraint.pattern) <= _LONGEST_SHOWN:
        return {"pattern": f"^(?:{pattern})$"}
    if isinstance(constraint, Choice) and sum(map(len, constraint.options)) <= _LONGEST_SHOWN:
        return {"enum": list(constraint.options)}
    return {"format": "quote"} if kind_of(constraint) == "quote" else {}


def for_prompt(schema: Any, formats: Mapping[str, Constraint]) -> Any:
    """Changes `schema` to what a model is shown, in which a long source is only named."""
    for part in _objects(schema):
        if isinstance(name := part.get("format"), str) and name in formats:
            if keywords := hint(formats[name]):
                del part["format"]
            part |= keywords
        if not isinstance(inline := part.get(KEYWORD), dict):
            continue
        if "json_schema" in inline:
            part |= {"contentMediaType": "application/json", "contentSchema": inline["json_schema"]}
        elif "quote" in inline:
            part["format"] = "quote"
        elif len(to_json(inline)) <= _LONGEST_SHOWN:
            continue
        del part[KEYWORD]
    return schema


def without_formats(text: str, names: Collection[str]) -> Any:
    """The schema in `text`, less the formats that another engine would not know."""
    schema = from_json(text)
    for part in _objects(schema) if names or KEYWORD in text else ():
        part.pop(KEYWORD, None)
        if isinstance(name := part.get("format"), str) and name in names:
            del part["format"]
    return schema


def inline_sources(text: str) -> Iterator[str]:
    """The sources of the quotes that the schema in `text` spells out."""
    for part in _objects(from_json(text)) if KEYWORD in text else ():
        if isinstance(inline := part.get(KEYWORD), dict) and isinstance(inline.get("quote"), str):
            yield inline["quote"]


def _objects(schema: object) -> Iterator[dict[str, Any]]:
    """Each object in `schema`, which may be changed before those within it are found."""
    pending = [schema]
    while pending:
        if isinstance(value := pending.pop(), dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value
