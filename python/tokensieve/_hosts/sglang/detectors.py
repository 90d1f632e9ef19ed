"""SGLang's reasoning parser and its tool parser, which share one reading of a reply.

SGLang gives each piece of a reply to the first, and at once gives what that leaves to the second.
So the first reads it all, and the second hands out what the first has put by.
"""

from collections.abc import Callable
from typing import Any

from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.core_types import StreamingParseResult as Segment
from sglang.srt.function_call.core_types import ToolCallItem, ToolCallParseError
from sglang.srt.parser.reasoning_parser import BaseReasoningFormatDetector
from sglang.srt.parser.reasoning_parser import StreamingParseResult as Split

from ..turns import Delta, Reader, Turn, joined

NAME = "tokensieve"
_UNREAD = "the reply, as this server's tokenizer decodes it, is not in the chat template's format"


class Replies(str):
    """What one request's parsers share. It goes where SGLang passes them the prompt's text."""

    turn: Turn
    put_by: list[Delta]

    @classmethod
    def of(cls, turn: Turn) -> "Replies":
        turn.reader()  # It raises now if it ever will.
        replies = cls()
        replies.turn, replies.put_by = turn, []
        return replies


class Call(ToolCallItem):
    id: str | None = None


class ReplyDetector(BaseReasoningFormatDetector):
    """Until `start` gives it a turn, all text is content."""

    def __init__(self, stream_reasoning: bool = True, **_: Any) -> None:
        super().__init__("", "", stream_reasoning=stream_reasoning, reasoning_default=None)
        self._reader: Reader | None = None
        self._replies: Replies | None = None
        self._reasoning, self._is_free = "", True

    def start(self, replies: Replies, has_tool_parser: bool) -> None:
        self._reader, self._replies = replies.turn.reader(), replies if has_tool_parser else None
        self._is_free = replies.turn.is_free

    def get_think_end_token_ids(self, tokenizer: Any) -> list[int]:
        return []

    def detect_and_parse(self, text: str) -> Split:
        if self._reader is None:
            return Split(text)
        deltas = self._reader.feed(text) + self._reader.finish()
        if not any("tool_calls" in delta for delta in deltas):
            self._replies = None
        return self._split(deltas, True)

    def parse_streaming_increment(self, new_text: str) -> Split:
        return self._split(self._reader.feed(new_text), False) if self._reader else Split(new_text)

    def finish(self) -> Split:
        return self._split(self._reader.finish(), True) if self._reader else Split()

    def _split(self, deltas: list[Delta], is_last: bool) -> Split:
        if self._reader and self._reader.has_left_the_format and not self._is_free:
            raise ToolCallParseError(_UNREAD, error_type="malformed_tool_call")
        self._reasoning += "".join(delta.get("reasoning_content", "") for delta in deltas)
        rest, reasoning = [delta for delta in deltas if "reasoning_content" not in delta], ""
        if self.stream_reasoning or rest or is_last:
            reasoning, self._reasoning = self._reasoning, ""
        if self._replies is None:
            return Split("".join(delta.get("content", "") for delta in rest), reasoning)
        self._replies.put_by += rest
        # SGLang skips the tool parser if there is no text for it.
        return Split(" " if rest else "", reasoning)


class CallDetector(BaseFormatDetector):
    """It reads no text of its own, and gives no grammar: `chat.constrain` does."""

    put_by: list[Delta] | None = None

    def has_tool_call(self, text: str) -> bool:
        return bool(self.put_by)

    def detect_and_parse(self, text: str, tools: Any) -> Segment:
        return _segment(joined(self._taken()))

    def parse_streaming_segments(self, new_text: str, tools: Any) -> list[Segment]:
        if self.put_by is None:
            return [Segment(normal_text=new_text)]
        return list(map(_segment, self._taken()))

    def supports_structural_tag(self) -> bool:
        return False

    def parses_required_natively(self) -> bool:
        return True

    def structure_info(self) -> Any:
        raise NotImplementedError

    def _taken(self) -> list[Delta]:
        put_by = self.put_by or []
        deltas, put_by[:] = put_by.copy(), []
        return deltas


def start_reading(
    original: Callable[..., None],
    self: Any,
    model_type: str | None = None,
    stream_reasoning: bool = True,
    force_reasoning: bool | None = None,
    request: Any = None,
    tokenizer: Any = None,
    tool_call_parser_active: bool = False,
    prefix: str | None = None,
) -> None:
    given = model_type, stream_reasoning, force_reasoning, request, tokenizer
    original(self, *given, tool_call_parser_active, prefix)
    replies = getattr(request, "_response_parser_prefix", None)
    if isinstance(replies, Replies) and isinstance(self.detector, ReplyDetector):
        self.detector.start(replies, tool_call_parser_active)


def start_calls(
    original: Callable[..., None],
    self: Any,
    tools: Any,
    tool_call_parser: str,
    tokenizer: Any = None,
    tool_choice: Any = None,
    prefix: str = "",
    constrained: bool = False,
) -> None:
    original(self, tools, tool_call_parser, tokenizer, tool_choice, prefix, constrained)
    if isinstance(prefix, Replies):
        self.detector.put_by = prefix.put_by


def _segment(delta: Delta) -> Segment:
    calls = [
        Call(
            tool_index=call["index"],
            id=call.get("id"),
            name=call["function"].get("name"),
            parameters=call["function"]["arguments"],
        )
        for call in delta.get("tool_calls", ())
    ]
    return Segment(normal_text=delta.get("content") or "", calls=calls)
