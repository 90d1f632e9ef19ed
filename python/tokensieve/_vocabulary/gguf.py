"""The vocabulary in a GGUF file's metadata, with each token as llama.cpp writes it.

The `gguf` package makes several arrays for each string, and so takes seconds over one vocabulary.
"""

import os
import struct
from typing import Any, BinaryIO

from .._errors import VocabularyError
from .huggingface import undo_byte_fallback, undo_byte_level
from .table import TokenTable

_SCALARS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_NORMAL, _USER_DEFINED, _BYTE = 1, 4, 6

# Whether each tokenizer model marks spaces as SentencePiece does, and then adds a first one unless
# the file says otherwise.
_MODELS = {b"gpt2": (False, False), b"llama": (True, True), b"t5": (True, False)}

# llama.cpp ends a text at these names too, whatever the file declares.
_END_NAMES = (
    b"<|endoftext|> <|end_of_text|> <|eot_id|> <|eom_id|> <|im_end|> <|end|> <|return|> <|call|> "
    b"<end_of_turn> <end_of_utterance> <EOT>"
).split()


def read_gguf(path: str | os.PathLike[str]) -> TokenTable:
    """Reads no weights. The table has no encoder, since the file only names its pre-tokenizer."""
    name = os.fspath(path)[-200:]
    with open(path, "rb") as file:
        try:
            return _table(_Reader(file).metadata())
        except ValueError as error:
            raise VocabularyError(f"cannot read a vocabulary from {name}: {error}") from None


def _table(metadata: dict[bytes, Any]) -> TokenTable:
    def field(name: str, default: Any = None) -> Any:
        return metadata.get(f"tokenizer.ggml.{name}".encode(), default)

    names, model = field("tokens"), field("model")
    if not isinstance(names, list) or not isinstance(model, bytes):
        raise ValueError("it holds no tokenizer; of a split model, give the first file")
    if model not in _MODELS:
        raise ValueError(f"its tokenizer model is {model[:40]!r}, not one of {list(_MODELS)}")
    kinds = field("token_type", (_NORMAL,) * len(names))
    if not isinstance(kinds, tuple) or len(kinds) != len(names):
        raise ValueError("its tokens and their types differ in number")
    marks_spaces, adds_space = _MODELS[model]

    tokens, special = list(names), set()
    for token, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        if kind == _NORMAL:
            tokens[token] = (
                name.replace("▁".encode(), b" ") if marks_spaces else undo_byte_level(name)
            )
        elif kind == _BYTE:
            tokens[token] = undo_byte_fallback(name)
        elif kind != _USER_DEFINED:
            special.add(token)

    declared = (field(f"{role}_token_id") for role in ("eos", "eot", "eom"))
    named = {name: token for token, name in enumerate(names) if name in _END_NAMES}
    # In the harmony format it ends one message of several.
    if b"<|return|>" in named and b"<|call|>" in named:
        named.pop(b"<|end|>", None)
    ends = [token for token in (*declared, *named.values()) if token in range(len(names))]
    return TokenTable(tokens, special, ends, None, bool(field("add_space_prefix", adds_space)))


class _Reader:
    """Raises `ValueError`, and never asks for more bytes than the file has."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._left, self._order = file, os.fstat(file.fileno()).st_size, "<"

    def metadata(self) -> dict[bytes, Any]:
        if self._left < 4 or self._bytes(4) != b"GGUF":
            raise ValueError("it is not a GGUF file")
        version = self._bytes(4)
        self._order = "<" if version[0] else ">"
        if (number := struct.unpack(self._order + "I", version)[0]) not in (2, 3):
            raise ValueError(f"it is in GGUF version {number}, not 2 or 3")
        _tensors, count = self._numbers("Q", 2)
        return {self._string(): self._value() for _ in range(count)}

    def _value(self) -> Any:
        """A string is bytes. An array of them is a list, and one of numbers a tuple."""
        (kind,) = self._numbers("I")
        if kind != _ARRAY:
            return self._values(kind, 1)[0]
        return self._values(*self._numbers("I"), *self._numbers("Q"))

    def _values(self, kind: int, count: int) -> list[bytes] | tuple[Any, ...]:
        if kind == _STRING:
            return [self._string() for _ in range(count)]
        if kind not in _SCALARS:
            raise ValueError(f"its metadata has a value of the unknown type {kind}")
        return self._numbers(_SCALARS[kind], count)

    def _string(self) -> bytes:
        return self._bytes(struct.unpack(self._order + "Q", self._bytes(8))[0])

    def _numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        data = self._bytes(count * struct.calcsize(self._order + code))
        return struct.unpack(f"{self._order}{count}{code}", data)

    def _bytes(self, count: int) -> bytes:
        self._left -= count
        if self._left < 0:
            raise ValueError("it is damaged or cut short")
        return self._file.read(count)
