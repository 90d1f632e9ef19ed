"""A reply that comes in pieces, as the deltas of OpenAI's streams."""

import codecs
from collections.abc import Callable
from typing import Any

from ..._errors import Error, NoValidOutput
from ..._native import ReplyReader as NativeReader
from .reply import made_id


class ReplyReader:
    """Turns the text of one reply, cut anywhere, into OpenAI's streaming deltas.

    Text that may still turn out to be a marker is held back, so no delta is ever taken back. The
    time is linear in the length of the reply. `Tools.reader` makes one.
    """

    __module__ = "tokensieve"

    def __init__(
        self, native: NativeReader, mismatch: Callable[[str], NoValidOutput], salt: str
    ) -> None:
        self._native: NativeReader | None = native
        self._mismatch, self._salt = mismatch, salt
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._pieces: list[str] = []
        self._calls = 0
        self._has_begun = self._has_content = False

    def feed(self, piece: str | bytes) -> list[dict[str, Any]]:
        """The deltas that `piece` settles. Raises `NoValidOutput` once the reply cannot match."""
        if isinstance(piece, bytes):
            piece = self._decoder.decode(piece)
        elif not isinstance(piece, str):
            raise TypeError(f"a piece must be a str or bytes, not {type(piece).__name__}")
        self._pieces.append(piece)
        return self._deltas(piece)

    def finish(self) -> list[dict[str, Any]]:
        """The last deltas. Raises `NoValidOutput` if the reply is incomplete."""
        deltas = self.feed(self._decoder.decode(b"", final=True)) + self._deltas(None)
        self._native = None
        if not self._calls and not self._has_content:
            deltas += self._announced([{"content": ""}])
        return deltas

    def _deltas(self, piece: str | None) -> list[dict[str, Any]]:
        native, self._native = self._native, None
        if native is None:
            raise Error("this reader has finished or failed; make another with `tools.reader()`")
        data = None if piece is None else piece.encode(errors="surrogatepass")
        if (added := native.feed(data)) is None:
            raise self._mismatch("".join(self._pieces))
        self._native = native
        self._has_content |= any(key == "content" for key, _, _ in added)
        return self._announced([self._delta(*each) for each in added if each[1]])

    def _announced(self, deltas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if deltas and not self._has_begun:
            deltas[0], self._has_begun = {"role": "assistant", **deltas[0]}, True
        return deltas

    def _delta(self, key: str, text: str, call_id: str | None) -> dict[str, Any]:
        if key == "arguments":
            return {"tool_calls": [{"index": self._calls - 1, "function": {key: text}}]}
        if key != "name":
            return {key: text}
        call = {
            "index": self._calls,
            "id": made_id(self._salt, self._calls, text) if call_id is None else call_id,
            "type": "function",
            "function": {"name": text, "arguments": ""},
        }
        self._calls += 1
        return {"tool_calls": [call]}
