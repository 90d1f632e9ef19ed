"""Keeping users' text from becoming a model's control tokens on its way through a template."""

import re
import secrets
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from .._formats.messages import map_strings
from .._vocabulary import Vocabulary


class StandIns:
    """Random words that take the place of tokens' names while one prompt is written.

    `markers` are the names of ordinary tokens that a template uses as it does special ones, such
    as Qwen's `<tool_response>`.
    """

    def __init__(self, special: Iterable[str], markers: Iterable[str] = ()) -> None:
        self._special, self._markers = frozenset(special), frozenset(markers)
        self._words: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._words)

    def hidden(self, value: Any, with_markers: bool = False) -> Any:
        """A copy of `value`, with a word for each name in its strings."""
        names = any_of(self._special | self._markers if with_markers else self._special)

        def word(name: re.Match[str]) -> str:
            return self._words.setdefault(name[0], secrets.token_hex(16))

        return map_strings(lambda text: names.sub(word, text), value)

    def restored(self, text: str) -> list[str]:
        """`text` with the names back in it, cut so that no piece holds a whole hidden marker."""
        cut = secrets.token_hex(16)
        for name, word in self._words.items():
            text = text.replace(word, name if name in self._special else name[0] + cut + name[1:])
        return text.split(cut)


Write = Callable[[StandIns], str]
"""Writes a prompt in which all that is not the template's own has been hidden."""


@lru_cache(maxsize=32)
def any_of(names: frozenset[str]) -> re.Pattern[str]:
    """Captures the longest of `names`."""
    longest_first = sorted(filter(None, names), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")


@lru_cache(maxsize=8)
def special_tokens(vocab: Vocabulary) -> dict[str, int]:
    special = (token for token in range(vocab.size) if not vocab.is_text(token))
    return {vocab.token_bytes(token).decode(errors="replace"): token for token in special}
