"""The JSON Schema constraint."""

import typing
from collections.abc import Hashable, Mapping
from typing import Any, Literal

from .._display import brief
from .._errors import ConstraintError
from .._native import Language, enlarge_pool
from .base import Constraint
from .json_text import from_json, to_json
from .wrappers import sdk_wrapper, unwrapped

_CHOICES = {
    "property_order": ("schema", "any"),
    "whitespace": ("flexible", "compact", "spaced", "any"),
    "unsupported": ("raise", "warn"),
}
_DEFAULTS = {
    "property_order": "schema",
    "whitespace": "flexible",
    "extra_properties": None,
    "max_digits": 40,
    "unsupported": "raise",
    "nullable": False,
    "resources": None,
}
_FIELDS = ("schema", *_DEFAULTS)
_MOST_DIGITS = 2**32 - 1
# Pydantic's parser stops at about 200 levels.
_PYDANTIC_DEPTH = 190


class JsonSchema(Constraint):
    """The JSON texts whose value is valid under `schema`.

    Args:
        schema: JSON text, a dict, a bool or a Python type. It is read once, so later changes to
            a dict have no effect.
        property_order: "schema" writes declared properties in order; "any" allows every order.
        whitespace: "flexible" allows compact, spaced and indented JSON, "compact" no whitespace,
            "spaced" exactly that of `json.dumps`, and "any" whatever JSON does.
        extra_properties: None follows the specification for schemas and closes objects made
            from Python types. "if_stated" also closes each object that lists `properties` and says
            nothing of other keys. False closes all objects; True leaves those of types open too.
        max_digits: The most digits in a number, unless the schema's own numbers need more. None
            lifts the bound, and that on exponents.
        unsupported: "raise" refuses a keyword that cannot be enforced; "warn" drops it and lists
            it in `warnings`.
        resources: The schemas that references name, by URI. Nothing is ever fetched.
        nullable: Whether OpenAPI's `"nullable": true` admits null.
    """

    __module__ = "tokensieve"
    __slots__ = ("_options", "_resources", "_text", "_type")

    def __init__(
        self,
        schema: object,
        property_order: Literal["schema", "any"] = "schema",
        whitespace: Literal["flexible", "compact", "spaced", "any"] = "flexible",
        extra_properties: bool | Literal["if_stated"] | None = None,
        max_digits: int | None = 40,
        unsupported: Literal["raise", "warn"] = "raise",
        resources: Mapping[str, object] | None = None,
        *,
        nullable: bool = False,
    ) -> None:
        # Checking the defaults would be a twentieth of a small schema's compile.
        if property_order != "schema" or whitespace != "flexible" or unsupported != "raise":
            _check_choice("property_order", property_order)
            _check_choice("whitespace", whitespace)
            _check_choice("unsupported", unsupported)
        if extra_properties is not None and extra_properties != "if_stated":
            _check_flag("extra_properties", extra_properties, 'True, False, None or "if_stated"')
        if nullable is not False:
            _check_flag("nullable", nullable, "True or False")
        if max_digits is not None and (type(max_digits) is not int or max_digits != 40):
            _check_max_digits(max_digits)

        self._type = None
        text = _document(schema)
        if text is None:
            if extra_properties == "if_stated":
                extra_properties = None
            text = _document_of_type(schema, closed=not extra_properties)
            self._type = schema
        else:
            text = unwrapped(text, extra_properties)
        self._text = text
        self._options = (
            property_order,
            whitespace,
            extra_properties,
            max_digits,
            unsupported,
            nullable,
        )
        self._resources = () if resources is None else _documents(resources)
        options = dict(zip(_DEFAULTS, (*self._options, dict(self._resources)), strict=True))
        depth = None if self._type is None else _PYDANTIC_DEPTH
        self._language = Language.json_schema(text, options, depth)

    def _value(self, text: str) -> Any:
        if self._type is None:
            return from_json(text)
        from .types import parse_as

        return parse_as(self._type, text)

    def _arguments(self) -> tuple[object, dict[str, Any]]:
        """The schema and the options, defaults aside, that make an equal constraint."""
        fields = self._fields(plain=False)
        changed = (name for name, default in _DEFAULTS.items() if fields[name] != default)
        return fields["schema"], {name: fields[name] for name in changed}

    def _key(self) -> Hashable:
        return self._text, self._options, self._resources

    def __eq__(self, other: object) -> bool:
        # Two types with one schema still parse differently. Not every type can be hashed, so the
        # type is not part of the key.
        if isinstance(other, JsonSchema) and self._type != other._type:
            return False
        return super().__eq__(other)

    __hash__ = Constraint.__hash__

    def _fields(self, plain: bool) -> dict[str, Any]:
        schema = self._text if plain or self._type is None else self._type
        values = (schema, *self._options, dict(self._resources) or None)
        return dict(zip(_FIELDS, values, strict=True))

    def __repr__(self) -> str:
        schema, options = self._arguments()
        named = (f"{name}={brief(value)}" for name, value in options.items())
        return f"JsonSchema({', '.join([brief(schema), *named])})"


def settled(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options of `JsonSchema` with their resources as text, which later changes cannot reach."""
    if options.get("resources") is None:
        return dict(options)
    return {**options, "resources": dict(_documents(options["resources"]))}


def _check_choice(option: str, value: object) -> None:
    if value not in _CHOICES[option]:
        raise ConstraintError(f"{option} must be one of {_CHOICES[option]}, not {brief(value)}")


def _check_flag(option: str, value: object, expected: str) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{option} must be {expected}, not {brief(value)}")


def _check_max_digits(value: object) -> None:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"max_digits must be an int or None, not {type(value).__name__}")
    if not 1 <= value <= _MOST_DIGITS:
        raise ConstraintError(f"max_digits must be from 1 to {_MOST_DIGITS}, or None")


def _document(schema: object) -> str | None:
    """The JSON text of a schema given as text or as data; None for anything else."""
    if isinstance(schema, str):
        return schema.removeprefix("\ufeff")
    if isinstance(schema, dict | bool | Mapping):
        return to_json(schema)
    if isinstance(schema, bytes):
        try:
            return schema.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise ConstraintError(f"the schema is not UTF-8 at byte {error.start}") from None
    return None if (data := sdk_wrapper(schema)) is None else to_json(data)


def is_type(annotation: object) -> bool:
    """Whether this is a class, or an annotation such as `list[int]`."""
    return (
        isinstance(annotation, type)
        or typing.get_origin(annotation) is not None
        or type(annotation).__module__ in ("typing", "typing_extensions")
    )


def _document_of_type(annotation: object, closed: bool) -> str:
    if not is_type(annotation):
        raise TypeError(
            f"{brief(annotation)} is not a schema: expected JSON text, a dict, a bool or a type"
        )
    from .types import schema_of

    text = to_json(schema_of(annotation, closed))
    enlarge_pool(len(text))
    return text


def _documents(resources: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    if not isinstance(resources, Mapping):
        raise TypeError(f"resources must map URIs to schemas, not be {brief(resources)}")
    documents = []
    for uri, schema in resources.items():
        text = _document(schema)
        if not isinstance(uri, str) or text is None:
            raise TypeError(f"resources must map URIs to schemas; {brief(uri)} does not")
        documents.append((uri, text))
    return tuple(sorted(documents))
