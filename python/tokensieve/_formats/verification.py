"""Reads further replies of a template with the format that was inferred from it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._errors import ConstraintError, LimitError
from .._native import Tools
from .probes import ANSWER, THOUGHT, Arguments, message, not_understood, tools_for
from .reasoning import Turns

_TYPED: Arguments = {"town": "New York", "days": -12, "is_exact": False, "rate": 0.5}
_NESTED: Arguments = {"tags": ["a b", "c"], "place": {"floor": 2, "is_open": True}}
_AWKWARD: Arguments = {"town": 'Zoë\'s "<b>" &\n{more}, (1)'}
_TEXT = f"{ANSWER} one,\ntwo."


class _Tool(NamedTuple):
    name: str
    schema: str
    derived: bool = False
    pointer: str = ""
    max_depth: int | None = None
    warnings: tuple[str, ...] = ()
    input: None = None
    formats: Mapping[str, Any] = {}


def verify(data: dict[str, Any], turns: Turns, garbles_strings: bool) -> None:
    """Refuses a format that misreads a reply, or does not allow the plain ones.

    A template may garble the other replies, such as one with a quote in a string. The format then
    forbids them, which is safe.
    """
    functions = [tool["function"] for tool in tools_for([_TYPED, _NESTED])]
    listed = [_Tool(each["name"], json.dumps(each["parameters"])) for each in functions]
    try:
        options = {"property_order": "any"}
        tools = Tools(listed, (json.dumps(data),), '"auto"', True, None, None, options)
    except LimitError:
        raise
    except ConstraintError as error:
        raise not_understood(str(error)) from None
    for is_plain, said in _messages(data["parallel"], turns, garbles_strings):
        if (text := turns.reply(said)) is None:
            continue
        read = tools.read(text)
        if read is None and is_plain:
            raise not_understood(f"the format that it seems to have forbids {text[:300]!r}")
        if read is not None and not _agrees(said, text, *read):
            raise not_understood(f"the format that it seems to have misreads {text[:300]!r}")


def _messages(
    is_parallel: bool, turns: Turns, garbles_strings: bool
) -> Iterator[tuple[bool, dict[str, Any]]]:
    """Messages, each with whether it is plain."""
    plain = {k: v for k, v in _TYPED.items() if not (garbles_strings and isinstance(v, str))}
    yield True, message(_TEXT)
    yield True, message("", plain)
    for arguments in ({}, _NESTED, _AWKWARD):
        yield False, message("", arguments)
    yield False, message(_TEXT, _TYPED)
    if is_parallel:
        yield True, message("", plain, {"days": 1})
        yield False, message("", plain, {"days": 1}, plain)
    if turns.block and turns.block.state != "closed" and not turns.block.is_inline:
        yield False, message(_TEXT, reasoning=THOUGHT)
        yield False, message("", plain, reasoning=THOUGHT)


def _agrees(
    said: dict[str, Any], text: str, reasoning: str, content: str, calls: list[tuple[str, str, Any]]
) -> bool:
    given = [call["function"] for call in said.get("tool_calls", ())]
    wanted = [(call["name"], call["arguments"]) for call in given if call["name"] in text]
    if [(name, json.loads(arguments)) for name, arguments, _ in calls] != wanted:
        return False
    if THOUGHT in text:
        return reasoning.strip() == THOUGHT and content.strip() == said["content"]
    # Beside calls, a template may drop the content, or write it as reasoning.
    return bool(calls) or content.strip() == said["content"]
