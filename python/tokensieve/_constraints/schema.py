"""The JSON Schema constraint."""

import typing
from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any, Literal

from .._caches import make_room
from .._display import brief
from .._native import Language, find_schema
from .base import Constraint, as_part
from .formats import KEYWORD, checked
from .json_text import as_data, as_text, from_json, to_json
from .spans import with_spans

AS_MEANT: Mapping[str, Any] = MappingProxyType({"extra_properties": "if_stated", "nullable": True})
"""The options of `JsonSchema` for a schema that says what a model should write."""

# Pydantic's parser stops at about 200 levels.
PYDANTIC_DEPTH = 190
# The caches can hold their fill of such schemas, whatever those quote.
_SHORT_TEXT = 10_000


class JsonSchema(Constraint):
    """The JSON texts whose value is valid under `schema`.

    Args:
        schema: JSON text, a dict, a bool or a Python type. It is read once, so later changes to
            a dict have no effect.
        property_order: "schema" writes declared properties in order. "required" keeps the order
            of the required ones, and lets the others come anywhere. "any" allows every order.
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
        formats: Values of `format`, each with the constraint that the decoded string must match. In
            a type, `Annotated[str, constraint]` says the same.
    """

    __module__ = "tokensieve"
    __slots__ = ("_formats", "_text", "_type")

    def __init__(
        self,
        schema: object,
        property_order: Literal["schema", "required", "any"] = "schema",
        whitespace: Literal["flexible", "compact", "spaced", "any"] = "flexible",
        extra_properties: bool | Literal["if_stated"] | None = None,
        max_digits: int | None = 40,
        unsupported: Literal["raise", "warn"] = "raise",
        resources: Mapping[str, object] | None = None,
        *,
        nullable: bool = False,
        formats: Mapping[str, Constraint] | None = None,
    ) -> None:
        self._formats = given = {} if formats is None else checked(formats)
        if (text := _document(schema)) is None:
            extra_properties = None if extra_properties == "if_stated" else extra_properties
            text, annotations = _document_of_type(schema, closed=not extra_properties)
            self._formats = given | annotations
            self._type, depth = schema, PYDANTIC_DEPTH
        else:
            self._type = depth = None
        self._fields = fields = {
            "schema": text if depth is None else schema,
            "property_order": property_order,
            "whitespace": whitespace,
            "extra_properties": extra_properties,
            "max_digits": max_digits,
            "unsupported": unsupported,
            "nullable": nullable,
            "resources": None if resources is None else _documents(resources) or None,
        }
        reading = fields | {"formats": self._formats} if self._formats else fields
        self._language, inner = Language.json_schema(text, reading, depth)
        if len(text) > _SHORT_TEXT:
            make_room_for(text)
        self._text: str = inner or text
        if inner and depth is None:
            fields["schema"] = inner
        if given:
            fields["formats"] = given

    def _value(self, text: str) -> Any:
        if self._type is None:
            return with_spans(from_json(text), self._text, self._formats, self._fields["resources"])
        from .types import parse_as

        return parse_as(self._type, text)

    def _plain_fields(self) -> dict[str, Any]:
        if self._type is None:
            return self._fields
        formats = {"formats": self._formats} if self._formats else {}
        return self._fields | {"schema": self._text} | formats

    def _key(self) -> Hashable:
        fields = self._plain_fields().values()
        return tuple(tuple(it.items()) if isinstance(it, dict) else it for it in fields)

    def _origin(self) -> object:
        return self._type


def as_constraint(source: object, options: Mapping[str, Any] = AS_MEANT) -> Constraint:
    """A constraint as it is, or the `JsonSchema` of a Python type, or of a dict with `options`."""
    if isinstance(source, Constraint):
        return source
    if isinstance(source, str | bytes):
        raise TypeError(
            "a string is not a constraint, since its format is never guessed: "
            "wrap it in Regex(...), JsonSchema(...) or Choice([...])"
        )
    return JsonSchema(source) if is_type(source) else JsonSchema(source, **options)


as_part.register(object, as_constraint)


def make_room_for(text: str) -> None:
    """Counts the text of a schema as a quote's source, if it may spell one out."""
    if KEYWORD in text:
        make_room(len(text))


def settled(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options of `JsonSchema` with their resources as text, which later changes cannot reach."""
    copy = {name: value for name, value in options.items() if name != "formats"}
    if options.get("resources") is not None:
        copy["resources"] = _documents(options["resources"])
    if options.get("formats") is not None and (formats := checked(options["formats"])):
        copy["formats"] = formats
    return copy


def _document(schema: object) -> str | None:
    """The JSON text of a schema given as text or as data; None for anything else."""
    if type(schema) is str and "\ufeff" not in schema:
        return schema
    if isinstance(schema, (str, bytes)):
        return as_text(schema, "the schema")
    if isinstance(schema, dict | bool | Mapping):
        return to_json(schema)
    if (data := as_data(schema)) is schema:
        return None
    return None if find_schema(to_json(data, repr), {}) is None else to_json(data)


def is_type(annotation: object) -> bool:
    """Whether this is a class, or an annotation such as `list[int]`."""
    return (
        isinstance(annotation, type)
        or typing.get_origin(annotation) is not None
        or type(annotation).__module__ in ("typing", "typing_extensions")
    )


def _document_of_type(annotation: object, closed: bool) -> tuple[str, dict[str, Constraint]]:
    if not is_type(annotation):
        raise TypeError(
            f"{brief(annotation)} is not a schema: expected JSON text, a dict, a bool or a type"
        )
    from .types import schema_of

    schema, formats = schema_of(annotation, closed)
    return to_json(schema), formats


def _documents(resources: Mapping[str, object]) -> dict[str, str]:
    if not isinstance(resources, Mapping):
        raise TypeError(f"resources must map URIs to schemas, not be {brief(resources)}")
    documents = []
    for uri, schema in resources.items():
        text = _document(schema)
        if not isinstance(uri, str) or text is None:
            raise TypeError(f"resources must map URIs to schemas; {brief(uri)} does not")
        documents.append((uri, text))
    return dict(sorted(documents))
