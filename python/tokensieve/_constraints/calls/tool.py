"""One tool, from a function, a class or a dict, and one call of it."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from ..._display import brief
from ..._errors import ConstraintError, Error
from ..._native import enlarge_pool
from ..json_text import from_json, to_json
from ..schema import JsonSchema
from .listing import NO_ARGUMENTS, as_arguments, declared


@dataclass(frozen=True)
class ToolCall:
    """A call that a model wrote.

    Attributes:
        name: The tool's name.
        arguments: The arguments by name. Those of a function have its annotated types; others
            are plain JSON values.
        id: The call's id, where the format has one.
    """

    __module__ = "tokensieve"

    name: str
    arguments: dict[str, Any]
    id: str | None = None
    _run: Callable[[], Any] | None = field(default=None, repr=False, compare=False)

    def run(self) -> Any:
        """Calls the function, or makes an instance of the class, and returns the result."""
        if self._run is None:
            raise Error(f"{brief(self.name)} was given as a dict, so there is no function to run")
        return self._run()


@dataclass(frozen=True)
class _Declaration:
    """A name, and the text of a schema that has been read already."""

    name: str
    schema: str
    derived: bool = False
    """Whether the schema is that of a Python type, which says all that there is to say of keys."""


class Tool:
    """A name and the schema of its arguments."""

    def __init__(
        self, source: object, options: Mapping[str, Any], known: dict[tuple[str, bool], JsonSchema]
    ) -> None:
        """`known` has the schemas that were declared before, under the same options."""
        self.source: Any = source
        """What makes an equal tool, whatever happens to the original."""
        self._warnings: list[str] = []
        if isinstance(source, Mapping):
            name, schema = declared(source)
            self.source = source = _Declaration(
                name, NO_ARGUMENTS if schema is None else to_json(as_arguments(schema, options))
            )
        if isinstance(source, _Declaration):
            size = 0 if source.schema == NO_ARGUMENTS else len(source.schema)
            enlarge_pool(len('{"name":""},') + len(source.name) + size)
            if source.derived and options["extra_properties"] == "if_stated":
                options = {**options, "extra_properties": None}
            if (key := (source.schema, source.derived)) not in known:
                known[key] = JsonSchema(source.schema, **options)
            self.name, self.schema = source.name, known[key]
        elif isinstance(source, type):
            self.name, self.schema = source.__name__, JsonSchema(source, **options)
            root = from_json(self.schema._text)
            if not _is_object(root, root.get("$defs", {})):
                raise ConstraintError(f"{brief(source)} has no named fields to be arguments")
        elif callable(source):
            self.name = _name_of(source)
            self.schema, self._warnings = _arguments_of(source, self.name, options)
        else:
            raise TypeError(f"a tool is a function, a class or a dict, not {brief(source)}")

    @property
    def warnings(self) -> list[str]:
        return self._warnings + self.schema.warnings

    def stored(self, plain: bool) -> object:
        """The function or class, or else the name and the schema's text."""
        if isinstance(self.source, _Declaration):
            return asdict(self.source)
        return asdict(_Declaration(self.name, self.schema._text, True)) if plain else self.source

    @staticmethod
    def source_of(stored: object) -> object:
        """What makes the tool that was `stored`."""
        return _Declaration(**stored) if isinstance(stored, Mapping) else stored

    def call(self, arguments: str, call_id: str | None) -> ToolCall:
        """The call with `arguments`, a JSON text that the schema allows."""
        value = self.schema._value(arguments)
        if isinstance(self.source, _Declaration):
            return ToolCall(self.name, value, call_id)
        from ..types import data_for
        from ..types.signatures import invoke

        if isinstance(self.source, type):
            run = partial(self.schema._value, arguments)
            return ToolCall(self.name, data_for(self.source, arguments), call_id, run)
        return ToolCall(self.name, value, call_id, partial(invoke, self.source, value))


def _is_object(schema: Mapping[str, Any], definitions: Mapping[str, Any]) -> bool:
    """Whether the schema of a class is that of a record."""
    if "$ref" in schema:
        rest = dict(definitions)
        return _is_object(rest.pop(schema["$ref"].rpartition("/")[2], {}), rest)
    parts = [*schema.get("allOf", ())[:1], *schema.get("anyOf", ())]
    return "properties" in schema or (
        bool(parts) and all(_is_object(p, definitions) for p in parts)
    )


def _name_of(function: object) -> str:
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    name: str = getattr(function, "__name__", type(function).__name__)
    if name == "<lambda>":
        raise ConstraintError("a lambda has no name for the model to call it by; use `def`")
    return name


def _arguments_of(
    function: Callable[..., object], name: str, options: Mapping[str, Any]
) -> tuple[JsonSchema, list[str]]:
    from ..types.place import NoJsonForm
    from ..types.signatures import BINDING_HINT, parameters_of

    record, warnings = parameters_of(function, name)
    try:
        return JsonSchema(record, **options), warnings
    except NoJsonForm as error:
        raise ConstraintError(f"{error}; {BINDING_HINT}", error.location) from None
