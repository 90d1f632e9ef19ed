"""The constraint for a reply that calls tools."""

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from itertools import islice
from typing import Any

from ..._display import brief
from ..._errors import ConstraintError, LimitError
from ..._native import get_limits, pooled, spend
from ..base import Constraint
from ..pointers import inside
from ..schema import AS_MEANT, JsonSchema, settled
from .formats import format_of
from .listing import Listing, ToolChoice, standard_choice
from .parameters import DIALECTS, Parameters
from .reading import ReadArguments, find_calls, read_json
from .tool import Tool, ToolCall
from .writing import reply

_MODES = ("auto", "required", "none")
_TOOL_WORK = 5000
"""The operations that stand for the Python that reads one tool."""


class Tools(Constraint):
    """A model's reply that calls `tools` with valid arguments. `parse` gives a list of `ToolCall`.

    Args:
        tools: Functions, classes such as Pydantic models, or tools as OpenAI, Anthropic, Gemini,
            Bedrock or MCP declare them. A listing or a request that holds them will do too.
        format: "hermes" (or "qwen"), "qwen_xml", "llama3", "mistral" or "harmony"; or the pair of
            strings that stand around `{"name": ..., "arguments": ...}`. If the first of them
            holds `{name}`, the name stands there, and only the arguments come between.
        choice: "auto" allows free text and calls, "required" only calls, and "none" only text.
            A tool's name, or an API's dict for one, requires exactly one call of that tool.
        parallel: Whether a reply may hold more than one call.
        **options: Options of `JsonSchema`, for the arguments. Here `extra_properties` is
            "if_stated" and `nullable` is True, unless they are given.
    """

    __module__ = "tokensieve"
    __slots__ = ("_format", "_options", "_readers", "_settings", "_tools", "_warnings")

    def __init__(
        self,
        tools: Iterable[object],
        format: str | tuple[str, str] = "hermes",
        choice: str | Mapping[str, Any] = "auto",
        parallel: bool = True,
        **options: Any,
    ) -> None:
        listing, options = Listing(tools), settled({**AS_MEANT, **options})
        self._format = format_of(format)
        self._tools: dict[str, Tool] = {}
        most = get_limits()["tools"]
        sources = list(islice(listing, most + 1))
        if len(sources) > most:
            raise LimitError(f"the list exceeds the limit tools={most} (see set_limits)")
        given = standard_choice(listing.choice if choice == "auto" else choice)
        given = given._replace(
            is_parallel=bool(parallel) and given.is_parallel and listing.parallel
        )
        self._options = options
        size = sum(map(len, (options.get("resources") or {}).values()))
        mode, name = pooled(size, partial(self._read, sources, given))
        form = format if isinstance(format, str) else tuple(format)
        self._settings = (form, mode, name, given.is_parallel)

    def _read(self, sources: list[tuple[str, object]], given: ToolChoice) -> tuple[str, str | None]:
        """Makes the tools and the language. Returns what `_choice` does."""
        places = {}
        known: dict[tuple[str, bool], JsonSchema] = {}
        for at, (place, source) in enumerate(sources):
            with inside(place, f"tool {at}"):
                tool = Tool(source, self._options, known)
                spend(_TOOL_WORK)
                if self._tools.setdefault(tool.name, tool) is not tool:
                    raise ConstraintError(f"an earlier tool is also named {brief(tool.name)}")
            places[tool.name] = place
        if given.allowed is not None:
            self._keep_only(given.allowed)
        mode, name = self._choice(given.choice)

        arguments: dict[str, Constraint] = {}
        self._readers: dict[str, ReadArguments] = {}
        self._warnings: list[str] = []
        for tool in self._tools.values():
            if mode == "none" or name not in (None, tool.name):
                continue
            label = f"tool {brief(tool.name)}"
            self._warnings += [f"in {label}: {warning}" for warning in tool.warnings]
            arguments[tool.name] = tool.schema
            self._readers[tool.name] = partial(read_json, tool.schema)
            if self._format.xml is not None:
                with inside(places[tool.name], label):
                    xml = Parameters(tool.schema, DIALECTS[self._format.xml])
                arguments[tool.name], self._readers[tool.name] = xml.constraint, xml.read
        is_free, is_parallel = mode != "required", given.is_parallel and name is None
        self._language = reply(self._format, arguments, is_free, is_parallel)._language
        return mode, name

    def _keep_only(self, names: list[object]) -> None:
        kept = {}
        for name in names:
            if not isinstance(name, str) or name not in self._tools:
                raise ConstraintError(
                    f"the choice allows {brief(name)}, which is none of the tools"
                )
            kept[name] = self._tools[name]
        self._tools = kept

    def _choice(self, choice: object) -> tuple[str, str | None]:
        """The mode, and the one tool to call if there is one."""
        if choice == "required" and not self._tools:
            raise ConstraintError("a call is required, but there are no tools")
        match choice:
            case str() if choice in _MODES:
                return choice, None
            case str(name) | {"name": str(name)} if name in self._tools:
                return "required", name
        raise ConstraintError(
            f"choice must be one of {_MODES} or name one of {brief(list(self._tools))}, "
            f"not be {brief(choice)}"
        )

    @property
    def warnings(self) -> list[str]:
        """Parts of the tools' schemas that have no effect."""
        return list(self._warnings)

    def _value(self, text: str) -> list[ToolCall]:
        found = find_calls(text, self._format, self._readers) if self._readers else ()
        return [self._tools[name].call(arguments, call_id) for name, arguments, call_id in found]

    def _key(self) -> Hashable:
        return self._settings, tuple((name, t.schema._key()) for name, t in self._tools.items())

    def _sources(self) -> list[object]:
        return [tool.source for tool in self._tools.values()]

    def __eq__(self, other: object) -> bool:
        # Two functions with one signature still run differently. Not every one can be hashed.
        if isinstance(other, Tools) and self._sources() != other._sources():
            return False
        return super().__eq__(other)

    __hash__ = Constraint.__hash__

    @property
    def _fields(self) -> dict[str, Any]:
        return self._stored(plain=False)

    def _plain_fields(self) -> dict[str, Any]:
        return self._stored(plain=True)

    def _stored(self, plain: bool) -> dict[str, Any]:
        form, mode, name, parallel = self._settings
        return {
            "tools": [tool.stored(plain) for tool in self._tools.values()],
            "format": form,
            "choice": mode if name is None else {"name": name},
            "parallel": parallel,
            **self._options,
        }

    def _rebuild(self, kind: type[Constraint], fields: dict[str, Any]) -> None:
        super()._rebuild(kind, {**fields, "tools": list(map(Tool.source_of, fields["tools"]))})

    def __repr__(self) -> str:
        form, mode, name, parallel = self._settings
        settings = f"format={brief(form)}, choice={brief(name or mode)}, {parallel=}"
        return f"Tools({brief(list(self._tools))}, {settings})"
