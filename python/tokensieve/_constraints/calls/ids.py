"""Ids of calls that are unique in a conversation, even where the model writes them itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._formats.messages import Message
from .reply import ToolCall, made_id


class Ids:
    """Those of the reply that follows `history`."""

    def __init__(self, history: Sequence[Message], salt: str) -> None:
        calls = (call for message in history for call in message.get("tool_calls") or ())
        self._taken, self._salt = {str(call.get("id")) for call in calls}, salt
        self._given: dict[int, str] = {}

    def of(self, place: int, written: str | None) -> str:
        """The id of the call at `place`: the one that it has, unless an earlier call has that."""
        if place not in self._given:
            while not written or written in self._taken:
                written = made_id(self._salt, place, written or "")
            self._taken.add(written)
            self._given[place] = written
        return self._given[place]

    def of_call(self, place: int, call: ToolCall) -> ToolCall:
        unique = self.of(place, call.id)
        return call if unique == call.id else replace(call, id=unique, _is_id_made=True)

    def of_deltas(self, deltas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for delta in deltas:
            for call in delta.get("tool_calls", ()):
                if "id" in call:
                    call["id"] = self.of(call["index"], call["id"])
        return deltas
