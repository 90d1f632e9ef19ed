"""Token bytes of a `tokenizers.Tokenizer`, found by applying its decoder to each token."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from .._errors import VocabularyError
from .encoders import of_tokenizers
from .table import TokenTable

_BYTE_PIECE = re.compile(rb"<0x([0-9A-Fa-f]{2})>")

_Step = Callable[[bytes], bytes]


def read_tokenizers(tokenizer: Any) -> TokenTable:
    """Reads a `tokenizers.Tokenizer`, which does not know its end tokens."""
    steps, drops_first_space = _read_decoder(tokenizer)
    count = max(tokenizer.get_vocab().values(), default=-1) + 1
    tokens = [(tokenizer.id_to_token(token) or "").encode() for token in range(count)]
    for step in steps:
        tokens = list(map(step, tokens))

    model = tokenizer.model
    special = _unknown_ids(tokenizer)
    for token, added in tokenizer.get_added_tokens_decoder().items():
        if added.special:
            special.add(token)
            tokens[token] = added.content.encode()
        elif _undo_byte_level not in steps:
            tokens[token] = _decode_in_mid_sequence(tokenizer, token)
        elif model.id_to_token(token) != added.content:
            # An added token is plain text, which the byte-level decoder would garble.
            tokens[token] = added.content.encode()
    return TokenTable(tokens, special, (), of_tokenizers(tokenizer), drops_first_space)


def _read_decoder(tokenizer: Any) -> tuple[list[_Step], bool]:
    """What the decoder does to each token, and whether it drops a text's first space."""
    if tokenizer.decoder is None:
        if type(tokenizer.model).__name__ == "WordLevel":
            return [lambda word: word and b" " + word], True
        raise VocabularyError("the tokenizer has no decoder to say what its tokens stand for")

    steps: list[_Step] = []
    is_fused = drops_first_space = False
    for stage in _stages(json.loads(tokenizer.decoder.__getstate__())):
        match stage:
            case {"type": "ByteLevel"}:
                steps.append(_undo_byte_level)
                is_fused = True
            case {"type": "ByteFallback"} if not is_fused:
                steps.append(undo_byte_fallback)
            case {"type": "Metaspace", "replacement": marker}:
                steps.append(_replacing(marker, " "))
                drops_first_space |= stage["prepend_scheme"] != "never"
            # Once tokens are joined, a longer pattern could match across two of them.
            case {"type": "Replace", "pattern": {"String": old}} if not is_fused or len(old) == 1:
                steps.append(_replacing(old, stage["content"]))
            case {"type": "Fuse"}:
                is_fused = True
            case {"type": "Strip", "start": 0, "stop": 0}:
                pass
            case {"type": "Strip", "content": " ", "start": 1, "stop": 0} if is_fused:
                drops_first_space = True
            case _:
                raise VocabularyError(
                    f"the tokenizer's {stage['type']} decoder makes a token's text depend on its "
                    "neighbours, so its tokens have no exact bytes"
                )
    return steps, drops_first_space


def _stages(decoder: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if decoder["type"] == "Sequence":
        for inner in decoder["decoders"]:
            yield from _stages(inner)
    else:
        yield decoder


def _byte_level_alphabet() -> dict[int, int]:
    """A `str.translate` table to Latin-1: printable bytes are themselves, the rest from U+0100."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    return (
        {byte: byte for byte in printable}
        | {256 + n: byte for n, byte in enumerate(others)}
        | dict.fromkeys(others, 0xFFFD)
    )


_BYTE_LEVEL = _byte_level_alphabet()


def byte_level_bytes(piece: bytes) -> bytes | None:
    """What a byte-level piece stands for, or None if any of it is outside the alphabet."""
    try:
        return piece.decode().translate(_BYTE_LEVEL).encode("latin-1")
    except UnicodeError:
        return None


def _undo_byte_level(piece: bytes) -> bytes:
    # The decoder passes through whole what it cannot read.
    return byte_level_bytes(piece) or piece


def undo_byte_fallback(piece: bytes) -> bytes:
    byte = _BYTE_PIECE.fullmatch(piece)
    return bytes([int(byte[1], 16)]) if byte else piece


def _replacing(old: str, new: str) -> _Step:
    pattern, replacement = old.encode(), new.encode()
    return lambda piece: piece.replace(pattern, replacement)


def _decode_in_mid_sequence(tokenizer: Any, token: int) -> bytes:
    once: str = tokenizer.decode([token])
    twice: str = tokenizer.decode([token, token])
    return twice[len(once) :].encode()


def _unknown_ids(tokenizer: Any) -> set[int]:
    """The stand-in for unknown text, which need not be flagged as special."""
    model = tokenizer.model
    if type(model).__name__ == "Unigram":
        unknown = json.loads(model.__getstate__())["unk_id"]
    else:
        name = getattr(model, "unk_token", None)
        unknown = tokenizer.token_to_id(name) if name else None
    return set() if unknown is None else {unknown}
