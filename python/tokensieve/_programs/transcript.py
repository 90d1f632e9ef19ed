"""What a program has written, and the tokens by which a model reads it."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from .._errors import VocabularyError
from .._models import Driver, Message, Seq, TableModel


class Part(NamedTuple):
    text: str
    role: str | None
    turn: int
    """Parts of one turn make one message."""
    is_literal: bool


Transcript = Sequence[Part]


def text_of(transcript: Transcript) -> str:
    return "".join(part.text for part in transcript)


def is_chat(transcript: Transcript) -> bool:
    return any(part.role is not None for part in transcript)


def messages_of(transcript: Transcript) -> list[dict[str, str]]:
    """Text outside any role is the user's before the first role, and the assistant's after it."""
    messages: list[dict[str, str]] = []
    has_roles = False
    for (role, _), parts in groupby(transcript, lambda part: (part.role, part.turn)):
        text, has_roles = text_of(list(parts)), has_roles or role is not None
        if role is None and messages and messages[-1]["role"] == "assistant":
            messages[-1]["content"] += text
        else:
            name = role or ("assistant" if has_roles else "user")
            messages.append({"role": name, "content": text})
    return messages


class Seam(NamedTuple):
    """Where a hole or a scored text joins the prompt."""

    seq: Seq
    healed: bytes
    """The last token of `seq`, if it is literal text that longer tokens extend."""
    drops_space: bool
    """Whether a text begins here whose first space the tokenizer would drop."""


def seam_of(driver: Driver, transcript: Transcript) -> Seam:
    """The tokens of `transcript`, whose last part is empty and stands where the writing goes on."""
    vocab = driver.vocab
    if is_chat(transcript):
        messages = messages_of(transcript)
        text, seq = messages[-1]["content"], _open_chat(driver, messages)
    else:
        text = text_of(transcript)
        seq = Seq(driver.encode_literal(text))

    last = _last_piece(driver, seq)
    if not text or not last:
        return Seam(seq, b"", vocab.drops_first_space)
    ends_in_literal = next(part for part in reversed(transcript) if part.text).is_literal
    can_withdraw = len(seq) > 1 or isinstance(driver.model, TableModel)
    is_healed = (
        ends_in_literal
        and can_withdraw
        and (" " + text).encode().endswith(last)
        and len(vocab._spellings.extending(last))
    )
    return Seam(seq, last if is_healed else b"", False)


def continuations(driver: Driver, seam: Seam, texts: Sequence[str]) -> tuple[Seq, list[list[int]]]:
    """Tokens for each of `texts`, which start before the healed token if any merges with it."""
    vocab, seq = driver.vocab, seam.seq
    tails = [vocab.encode(" " + text if seam.drops_space and text else text) for text in texts]
    if not seam.healed or seq.parent is None:
        return seq, tails
    merged = [_merged(driver, seam.healed, text) for text in texts]
    if not any(merged):
        return seq, tails
    return seq.parent, [joint or [seq[-1], *own] for joint, own in zip(merged, tails, strict=True)]


def _merged(driver: Driver, healed: bytes, text: str) -> list[int] | None:
    try:
        tokens = driver.vocab.encode(healed.decode() + text)
    except (UnicodeDecodeError, VocabularyError):
        return None
    return tokens if len(driver.vocab.token_bytes(tokens[0])) > len(healed) else None


def _last_piece(driver: Driver, seq: Seq) -> bytes:
    token, vocab = seq.token, driver.vocab
    is_text = token is not None and token < vocab.size and vocab.is_text(token)
    return vocab.token_bytes(token) if token is not None and is_text else b""


def _open_chat(driver: Driver, messages: list[dict[str, str]]) -> Seq:
    """The tokens of a chat whose last message goes on, whoever it is from."""
    role, content = messages[-1]["role"], messages[-1]["content"]
    if role == "assistant":
        seq = driver.start(messages)
    else:
        closed, *probes = (
            driver.model.chat(_with_last(messages, text), False) for text in (content, "a", "b")
        )
        pairs = zip(*map(reversed, probes), strict=False)
        closing = next((at for at, (one, other) in enumerate(pairs) if one != other), 0)
        seq = Seq(closed[: len(closed) - closing])

    # Many templates trim a message, which is wrong for one that is not over.
    blanks, last = content[len(content.rstrip()) :], _last_piece(driver, seq)
    if blanks and last and not last.endswith(blanks.encode()[-1:]):
        return seq.extend(driver.vocab.encode(blanks))
    return seq


def _with_last(messages: list[dict[str, str]], content: str) -> list[Message]:
    return [*messages[:-1], {**messages[-1], "content": content}]
