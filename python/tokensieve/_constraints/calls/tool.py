"""One tool, from a function, a class or a declaration, and one call of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..._display import brief
from ..._errors import ConstraintError, Error
from ..json_text import from_json
from ..schema import PYDANTIC_DEPTH, JsonSchema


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
class Tool:
    """A name, and the JSON text of the schema of its arguments."""

    name: str
    schema: str
    derived: bool = False
    """Whether the schema is that of a Python type, which says all that there is to say of keys."""
    pointer: str = ""
    max_depth: int | None = None
    warnings: Sequence[str] = ()
    source: Any = None
    """The function or class, if there is one."""
    typed: JsonSchema | None = None
    """What then gives the arguments their types."""

    def declaration(self) -> dict[str, Any]:
        """What is stored of it."""
        return {"name": self.name, "schema": self.schema, "derived": self.derived}

    def call(self, arguments: str, call_id: str | None) -> ToolCall:
        """The call with `arguments`, a JSON text that the schema allows."""
        if self.typed is None:
            return ToolCall(self.name, from_json(arguments), call_id)
        from ..types import data_for
        from ..types.signatures import invoke

        value = self.typed._value(arguments)
        if isinstance(self.source, type):
            run = partial(self.typed._value, arguments)
            return ToolCall(self.name, data_for(self.source, arguments), call_id, run)
        return ToolCall(self.name, value, call_id, partial(invoke, self.source, value))


def python_tool(source: object, options: Mapping[str, Any]) -> Tool:
    """The tool that a function or a class stands for."""
    if not callable(source):
        raise TypeError(f"a tool is a function, a class or a dict, not {brief(source)}")
    from ..types import NoJsonForm
    from ..types.signatures import BINDING_HINT, parameters_of

    name, warnings = _name_of(source), list[str]()
    if isinstance(source, type):
        typed = JsonSchema(source, **options)
        if not _is_object(root := from_json(typed._text), root.get("$defs", {})):
            raise ConstraintError(f"{brief(source)} has no named fields to be arguments")
    else:
        record, warnings = parameters_of(source, name)
        try:
            typed = JsonSchema(record, **options)
        except NoJsonForm as error:
            raise ConstraintError(f"{error}; {BINDING_HINT}", error.location) from None
    return Tool(name, typed._text, True, "", PYDANTIC_DEPTH, warnings, source, typed)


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
