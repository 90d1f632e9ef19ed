"""Packed masks of one row, as sets of tokens."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._masking.bits import allow_only
from .._models.odds import OTHER, QUOTE, kinds_of
from .._native import Matcher
from .._vocabulary import Vocabulary

Mask = NDArray[np.int32]
Tokens = NDArray[np.intp]


def mask_of(tokens: Iterable[int], vocab: Vocabulary) -> Mask:
    mask: Mask = vocab.new_mask()[0]
    allow_only(mask, tokens)
    return mask


def tokens_of(mask: Mask, vocab: Vocabulary) -> Tokens:
    """The tokens in `mask`, in order."""
    bits = np.unpackbits(mask.view(np.uint8), count=vocab.size, bitorder="little")
    return bits.view(np.bool_).nonzero()[0]


@lru_cache(maxsize=8)
def end_mask(vocab: Vocabulary) -> Mask:
    return mask_of(vocab.eos_token_ids, vocab)


@lru_cache(maxsize=8)
def closing_mask(vocab: Vocabulary) -> Mask:
    """The tokens that begin with a quote or a break."""
    return mask_of(np.flatnonzero(kinds_of(vocab) != OTHER).tolist(), vocab)


@lru_cache(maxsize=8)
def quote_mask(vocab: Vocabulary) -> Mask:
    """The tokens that end a JSON string at once."""
    quotes = np.flatnonzero(kinds_of(vocab) == QUOTE).tolist()
    return mask_of([each for each in quotes if vocab.token_bytes(each).startswith(b'"')], vocab)


def common_mask(matchers: Sequence[Matcher], vocab: Vocabulary) -> Mask:
    """The tokens that all `matchers` allow; none if there is no matcher."""
    rows = vocab.new_mask(len(matchers) or 1)
    for row, matcher in enumerate(matchers):
        matcher.fill_mask(rows, row)
    mask: Mask = rows[0] if len(rows) == 1 else np.bitwise_and.reduce(rows)
    return mask if matchers else np.zeros_like(mask)
