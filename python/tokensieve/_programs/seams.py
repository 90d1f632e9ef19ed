"""The tokens by which a model reads a transcript, and how a hole or a scored text joins them."""

from collections.abc import Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from .._decoding.healing import healable, last_piece
from .._errors import VocabularyError
from .._models import Driver, Message, Seq
from .transcript import Transcript

# How many characters before a change are tokenized again, and how many of their tokens must come
# out as they were for the earlier ones to be kept.
_WINDOW, _OVERLAP = 256, 8


class Seam(NamedTuple):
    transcript: Transcript
    """Its last part is empty, and stands where the writing goes on."""
    seq: Seq
    healed: bytes
    """The last token of `seq`, if it is literal text that longer tokens extend."""
    drops_space: bool
    """Whether a text begins here whose first space the tokenizer would drop."""


def seam_of(driver: Driver, transcript: Transcript, earlier: Seam | None) -> Seam:
    """With an `earlier` seam of the same message, the work depends only on what has changed."""
    vocab = driver.vocab
    if earlier and (updated := _updated(driver, transcript, earlier)):
        text, seq = updated
    elif transcript.is_chat:
        messages = transcript.messages()
        text, seq = messages[-1]["content"], _open_chat(driver, messages)
    else:
        text = transcript.whole()
        seq = Seq(driver.encode_literal(text))

    if not text or not last_piece(driver, seq):
        return Seam(transcript, seq, b"", vocab.drops_first_space)
    ends_in_literal = next(part for part in transcript.parts() if part.text).is_literal
    return Seam(transcript, seq, healable(driver, seq, text) if ends_in_literal else b"", False)


def _updated(driver: Driver, transcript: Transcript, earlier: Seam) -> tuple[str, Seq] | None:
    """The end of the text and all its tokens, by tokenizing that end as it was and as it is."""
    start = transcript.common_size(earlier.transcript) - _WINDOW
    if start <= 0 or transcript.turn != earlier.transcript.turn:
        return None
    if not (was := earlier.transcript.tail(start)) or not (text := transcript.tail(start)):
        return None
    old, new = driver.encode_literal(was), driver.encode_literal(text)
    same = len([*takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))])
    known = old[same - _OVERLAP :]
    if same < _OVERLAP or [*islice(reversed(earlier.seq), len(known))] != known[::-1]:
        return None
    return text, earlier.seq.prefix(len(earlier.seq) - len(old) + same).extend(new[same:])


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
    blanks, last = content[len(content.rstrip()) :], last_piece(driver, seq)
    if blanks and last and not last.endswith(blanks.encode()[-1:]):
        return seq.extend(driver.vocab.encode(blanks))
    return seq


def _with_last(messages: list[dict[str, str]], content: str) -> list[Message]:
    return [*messages[:-1], {**messages[-1], "content": content}]
