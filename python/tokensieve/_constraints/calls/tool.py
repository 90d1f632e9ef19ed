"""One tool, from a function, a class or a declaration."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from functools import partial
from typing import Any

from ..._display import brief
from ..._errors import ConstraintError
from ..base import Constraint
from ..formats import for_prompt
from ..json_text import from_json
from ..schema import PYDANTIC_DEPTH, JsonSchema
from ..spans import with_spans
from .reply import ToolCall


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
    description: str = ""
    input: tuple[str, str] | None = None
    """The syntax and the definition of the grammar of a custom tool."""
    formats: dict[str, Constraint] = field(default_factory=dict)
    """Those that its type's annotations define."""

    @classmethod
    def stored(cls, fields: Mapping[str, Any]) -> "Tool":
        """The tool with this `declaration`."""
        grammar = fields.get("input")
        return cls(**{**fields, "input": grammar and tuple(grammar)})

    def declaration(self) -> dict[str, Any]:
        """What is stored of it."""
        more = {"description": self.description, "input": self.input, "formats": self.formats}
        fields = {"name": self.name, "schema": self.schema, "derived": self.derived}
        return fields | {key: value for key, value in more.items() if value}

    def definition(self, formats: Mapping[str, Constraint]) -> dict[str, Any]:
        """OpenAI's form of it, for a prompt. All tools share the `formats`."""
        if self.typed is None:
            schema = from_json(self.schema)
        else:
            from ..types import described

            schema = described(self.typed._type) or from_json(self.schema)
        schema = for_prompt(schema, {**formats, **self.formats})
        about = {"description": self.description} if self.description else {}
        return {"type": "function", "function": {"name": self.name, **about, "parameters": schema}}

    def call(self, arguments: str, call_id: str | None, options: Mapping[str, Any]) -> ToolCall:
        """The call with `arguments`, a JSON text that the schema allows under `options`."""
        formats, resources = options.get("formats", {}) | self.formats, options.get("resources")
        if self.typed is None:
            value = with_spans(from_json(arguments), self.schema, formats, resources)
            return ToolCall(self.name, value, call_id, _text=arguments)
        from ..types import data_for
        from ..types.signatures import invoke

        value = self.typed._value(arguments)
        if isinstance(self.source, type):
            value = with_spans(data_for(self.source, arguments), self.schema, formats, resources)
            run = partial(self.typed._value, arguments)
        else:
            run = partial(invoke, self.source, value)
        return ToolCall(self.name, value, call_id, run, arguments)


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
    about = _docstring(source)
    shared = options.get("formats", {})
    own = {key: it for key, it in typed._formats.items() if shared.get(key) is not it}
    return Tool(
        name, typed._text, True, "", PYDANTIC_DEPTH, warnings, source, typed, about, None, own
    )


def _docstring(source: object) -> str:
    """What its author wrote, and not what a base class, `partial` or `dataclass` did."""
    while isinstance(source, partial) and "__doc__" not in vars(source):
        source = source.func
    text = source.__doc__ if isinstance(source.__doc__, str) else ""
    if isinstance(source, type):
        is_made = is_dataclass(source) or issubclass(source, tuple)
        text = "" if is_made and text.startswith(f"{source.__name__}(") else text
    elif not text and not inspect.isroutine(source):
        text = type(source).__call__.__doc__ or ""
    return inspect.cleandoc(text)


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
