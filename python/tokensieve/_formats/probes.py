"""The conversations that a template is asked to write, and the skeletons of its answers."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2.exceptions import SecurityError

from .._errors import ConstraintError, LimitError
from .markers import CONTENT, ID, NAME, REASONING, SLOTS, after, first_tag, solid
from .messages import Chat
from .template import Template, definition, reason_of

# No word holds another, and no filter of case or white space changes one.
QUESTION, ANSWER, THOUGHT, LATER = "tqzquestion", "tqzanswer", "tqzthought", "tqzlater"
NAMES = ("tqzfirst", "tqzsecond", "tqzthird")
IDS = ("tqzidone1", "tqzidtwo2", "tqzidsix6")
_SLOTS = {
    ANSWER: CONTENT,
    THOUGHT: REASONING,
    **dict.fromkeys(NAMES, NAME),
    **dict.fromkeys(IDS, ID),
}
_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}
_LONGEST_TURN = 1 << 14

Arguments = Mapping[str, Any]


def not_understood(reason: str) -> ConstraintError:
    return ConstraintError(f"the chat template is not understood: {reason}")


def skeleton(text: str) -> str:
    for word, slot in _SLOTS.items():
        text = text.replace(word, slot)
    return text


def message(content: str | None = "", *calls: Arguments, reasoning: str = "") -> dict[str, Any]:
    """An assistant's message with a call for each of these arguments."""
    made: dict[str, Any] = {"role": "assistant", "content": content}
    if reasoning:
        made["reasoning_content"] = reasoning
    if calls:
        made["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": dict(arguments)}}
            for id, name, arguments in zip(IDS, NAMES, calls, strict=False)
        ]
    return made


def tools_for(calls: Sequence[Arguments]) -> list[dict[str, Any]]:
    """Some templates write a value by its declared type."""
    types = {k: _TYPES.get(type(v), "string") for arguments in calls for k, v in arguments.items()}
    return [definition(name, types or {"key": "string"}) for name in NAMES]


class Prober:
    """Gives what a template writes after a user's question. Earlier text plays no part."""

    def __init__(self, template: Template) -> None:
        self.template = template
        self._failure = "it leaves out the user's message"
        self._preface, self._is_unsafe = "", False
        prompt = self._after_question([], True)
        if prompt is None:
            raise not_understood(self._failure)
        self.preface = self._preface
        """What stands before the question: the tools, and how to call them."""
        self.prompt = prompt
        """The end of the user's turn, and the generation prompt."""
        self.trailer = ""
        """The part of that prompt which the template writes after any chat, unasked."""
        self.trailer = self._trailer()

    def turn(self, said: dict[str, Any]) -> str | None:
        """The text up to the end of `said`, the last message. None if the template refuses it."""
        text = self._after_question([said], False)
        return text and text.removesuffix(self.trailer)

    def failure(self, said: dict[str, Any]) -> str | None:
        """What the template raises for `said`, if it raises of its own accord."""
        if self.turn(said) is not None:
            return None
        if self._is_unsafe:
            raise not_understood(f"{self._failure} A template may not change a list or a dict.")
        return self._failure

    def _trailer(self) -> str:
        unasked = self._after_question([], False) or ""
        ending = (self.turn(message(ANSWER)) or "").partition(ANSWER)[2]
        earlier = (self.earlier_turn(message(ANSWER)) or "").partition(ANSWER)[2]
        if not self.prompt.startswith(unasked) or after(earlier, ending) is not None:
            return ""
        # The user's turn may have an end marker of its own.
        for tail in (unasked.lstrip().removeprefix(first_tag(unasked)), unasked):
            if solid(tail) and ending.endswith(tail) and solid(ending) != solid(tail):
                return tail
        return ""

    def earlier_turn(self, said: dict[str, Any]) -> str | None:
        """The text up to that of the message that answers `said`."""
        text = self._after_question([said, *_answers(said)], False)
        return text and text.partition(LATER)[0]

    def prompt_after(self, said: dict[str, Any]) -> str | None:
        """The generation prompt after the message that answers `said`."""
        text = self._after_question([said, *_answers(said)], True)
        return text.rpartition(LATER)[2] if text and LATER in text else None

    def _after_question(self, rest: Chat, begins: bool) -> str | None:
        calls = [call["function"]["arguments"] for m in rest for call in m.get("tool_calls", ())]
        chat = self.template.history.spell([{"role": "user", "content": QUESTION}, *rest])
        if rest and rest[0]["content"] is None:
            chat[-len(rest)]["content"] = None
        try:
            text = self.template.write(chat, tools_for(calls), begins)
        except LimitError:
            raise
        # A template is a program, and raises what it likes.
        except Exception as error:
            self._failure = f"it fails on a short chat: {reason_of(error)}"
            self._is_unsafe = isinstance(error, SecurityError)
            return None
        self._preface, found, text = text.rpartition(QUESTION)
        if found and len(text) > _LONGEST_TURN:
            raise LimitError(f"the chat template writes over {_LONGEST_TURN} characters for a turn")
        if any(slot in text for slot in SLOTS):
            raise not_understood("it writes Unicode's noncharacters")
        return text if found else None


def _answers(said: dict[str, Any]) -> Chat:
    results = [
        {"role": "tool", "tool_call_id": c["id"], "name": c["function"]["name"], "content": LATER}
        for c in said.get("tool_calls", ())
    ]
    return results or [{"role": "user", "content": LATER}]
