"""Letting the model write the end of a prompt again, as the beginning of a longer token."""

from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple

from .._errors import VocabularyError
from .._models import Driver, Seq, TableModel
from .._models.odds import Draw
from .._models.sampling import NO_TOKEN
from .masks import mask_of
from .output import Output, spellings


class Healed(NamedTuple):
    output: Output
    """Its sequence ends with the longer token, and it has counted `tokens`."""
    tokens: list[int]
    """Those that spell the part of the longer token which is not the prompt's."""
    draw: Draw


def last_piece(driver: Driver, seq: Seq) -> bytes:
    token, vocab = seq.token, driver.vocab
    is_text = token is not None and token < vocab.size and vocab.is_text(token)
    return vocab.token_bytes(token) if token is not None and is_text else b""


def healable(driver: Driver, seq: Seq, text: str) -> bytes:
    """The last token of `seq`, if it is the end of `text` and longer tokens begin with it."""
    last = last_piece(driver, seq)
    can_withdraw = len(seq) > 1 or isinstance(driver.model, TableModel)
    is_own = last and can_withdraw and (" " + text).encode().endswith(last)
    return last if is_own and len(driver.vocab._spellings.extending(last)) else b""


def heal(empty: Output, last: bytes) -> Generator[Output, Draw, Healed | None]:
    """Asks for the token that ends the prompt, `last`. Gives None if it stays as it is."""
    vocab, seq = empty.rules.vocab, empty.seq
    asking = replace(empty, seq=seq.prefix(len(seq) - 1), healed=last, drops_space=False)
    asking.filled = asking.mask()
    if not (asking.filled & ~mask_of(spellings(last, vocab), vocab)).any():
        return None
    if (draw := (yield asking)).token == NO_TOKEN:
        return None
    piece, output = asking.piece(draw.token), empty
    try:
        tokens = list(vocab._spellings.spell(b" " * empty.drops_space + piece)) if piece else []
    except VocabularyError:
        return None
    for token in tokens:
        # The mask does not know the budget.
        if output.finish or (after := output.after(token)) is None:
            return None
        output = after
    output = replace(output, seq=asking.seq.extend(draw.token))
    return Healed(output, tokens, draw) if piece else None
