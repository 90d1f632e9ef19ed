"""What a program has written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, takewhile


@dataclass(eq=False, slots=True)
class Transcript:
    """A text, as its last part and what came `before`.

    The transcripts of a run form a trie in which equal ones are the same object, so adding a part
    and comparing take constant time.
    """

    before: Transcript | None = field(default=None, repr=False)
    text: str = ""
    role: str | None = None
    turn: int = 0
    """Parts of one turn make one message."""
    is_literal: bool = False
    count: int = 0
    """How many parts there are."""
    size: int = 0
    """How many characters all the parts have."""
    is_chat: bool = False
    _next: dict[object, Transcript] = field(default_factory=dict, repr=False)

    def then(self, text: str, role: str | None, turn: int, is_literal: bool) -> Transcript:
        if (key := (text, role, turn, is_literal)) not in self._next:
            is_chat = self.is_chat or role is not None
            self._next[key] = Transcript(self, *key, self.count + 1, self.size + len(text), is_chat)
        return self._next[key]

    def parts(self) -> Iterator[Transcript]:
        """Latest first."""
        part = self
        while part.before is not None:
            yield part
            part = part.before

    def whole(self, start: int = 0) -> str:
        """The text from the character `start` on."""
        parts = [*takewhile(lambda part: part.size > start, self.parts())]
        text = "".join(part.text for part in reversed(parts))
        return text[len(text) - (self.size - start) :]

    def messages(self) -> list[dict[str, str]]:
        """Text outside any role is the user's before the first role, and the assistant's after."""
        messages: list[dict[str, str]] = []
        for (role, _), group in groupby([*self.parts()][::-1], lambda part: (part.role, part.turn)):
            parts = list(group)
            text = "".join(part.text for part in parts)
            if role is None and messages and messages[-1]["role"] == "assistant":
                messages[-1]["content"] += text
            else:
                name = role or ("assistant" if parts[0].is_chat else "user")
                messages.append({"role": name, "content": text})
        return messages

    def tail(self, start: int) -> str | None:
        """The text from the character `start` on, unless that spans several turns."""
        first = next(part for part in self.parts() if part.size - len(part.text) <= start)
        return self.whole(start) if first.turn == self.turn else None

    def common_size(self, other: Transcript) -> int:
        """How many characters the parts that both have hold."""
        mine, theirs = self, other
        while mine is not theirs:
            mine, theirs = (mine, theirs) if mine.count >= theirs.count else (theirs, mine)
            assert mine.before is not None
            mine = mine.before
        return mine.size
