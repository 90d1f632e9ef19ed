"""The vocabulary in a GGUF file's metadata, with each token as llama.cpp writes it.

The `gguf` package makes several arrays for each string, and so takes seconds over one vocabulary.
"""

import os
import struct
from collections.abc import Callable, Collection, Sequence
from typing import Any, BinaryIO

from .._errors import VocabularyError
from .gguf_roles import Field, roles
from .huggingface import byte_level_bytes, undo_byte_fallback
from .table import TokenTable

_SCALARS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_NORMAL, _USER_DEFINED, _BYTE = 1, 4, 6

_SPACE_MARK, _BYTE_LEVEL_SPACE = "▁".encode(), "Ġ".encode()

# Each tokenizer model's end token, if the file declares none.
_MODELS = {b"gpt2": 11, b"gemma4": None, b"llama": 2, b"t5": 1}
# The pre-tokenizers under which a "gpt2" model marks spaces as SentencePiece does.
_MARKING_SPACES = (b"gemma4", b"granite-embed-multi-311m", b"mmbert", b"sarvam-moe", b"domyn-small")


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

    ends, special, plain = roles(names, field)
    usual_end = _MODELS[model]
    if field("eos_token_id") is None and usual_end is not None and usual_end < len(names):
        ends += [usual_end] if kinds[usual_end] != _NORMAL else []
    special.update(ends)
    normal = plain | {token for token, kind in enumerate(kinds) if kind == _NORMAL}
    normal -= special
    spell = _spelling(model, field, names, normal)

    tokens = list(names)
    for token, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        if token in normal and (text := spell(name)) is not None:
            tokens[token] = text
        elif kind == _BYTE:
            tokens[token] = undo_byte_fallback(name)
        elif kind != _USER_DEFINED:
            special.add(token)
    drops_first_space = field("add_space_prefix", model == b"llama") or (
        model != b"t5" and field("metaspace.prepend_scheme") == b"first"
    )
    return TokenTable(tokens, special, ends, None, bool(drops_first_space))


def _spelling(
    model: bytes, field: Field, names: Sequence[bytes], normal: Collection[int]
) -> Callable[[bytes], bytes | None]:
    """From a normal token's name to its text, or to None if llama.cpp would garble it."""
    if model != b"gpt2" or field("pre") in _MARKING_SPACES:
        return lambda name: name.replace(_SPACE_MARK, b" ")
    if field("pre") == b"soprano":
        return lambda name: name
    pieces = b"\0".join(names[token] for token in normal)
    if _SPACE_MARK in pieces and _BYTE_LEVEL_SPACE not in pieces:
        raise ValueError("it marks spaces with `▁`, but its pre-tokenizer is not known to do so")
    return byte_level_bytes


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
