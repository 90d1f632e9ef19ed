"""Masks as `logit_bias`. A mask that does not fit is not sent at all."""

import numpy as np

from .._holes.masks import Mask, Pen, partial_tokens, text_tokens
from .._vocabulary import Vocabulary

Bias = dict[int, int]

BAN, FAVOUR = -100, 100
_MOST_TEXTS = 512


def next_bias(pen: Pen, limit: int) -> Bias:
    """Favours all the tokens that may come next, or bans all the others, if either fits."""
    vocab, can_end = pen.guide.vocab, pen.cursor.can_end()
    allowed, staying = pen.masks()
    if can_end and pen.cursor.hole.is_soft:
        # The tokens that end the hole are as welcome as those that continue it.
        allowed |= ~staying
    elif (bias := _favouring(_whole(allowed, vocab), can_end, vocab)) and len(bias) <= limit:
        return bias
    # A reply's text is whole characters, so banning their fragments would gain nothing.
    banned = np.flatnonzero(text_tokens(vocab) & ~allowed & ~partial_tokens(vocab)).tolist()
    banned += [] if can_end else vocab.eos_token_ids
    return dict.fromkeys(banned, BAN) if len(banned) <= limit else {}


def overall_bias(pen: Pen, limit: int) -> Bias:
    """Favours every token that any text of the hole has, if they fit and the texts are few."""
    vocab = pen.guide.vocab
    used = np.zeros(vocab.size, np.bool_)
    pens, seen = [pen], {b""}
    for each in pens:
        allowed, _ = each.masks()
        used |= allowed
        if used.sum() + len(vocab.eos_token_ids) > limit or len(seen) > _MOST_TEXTS:
            return {}
        for piece in map(vocab.token_bytes, np.flatnonzero(allowed).tolist()):
            if (data := each.cursor.data + piece) not in seen:
                seen.add(data)
                if (after := each.write(piece)) and not after.cursor.is_stopped:
                    pens.append(after)
    return _favouring(used, True, vocab)


def _whole(allowed: Mask, vocab: Vocabulary) -> Mask:
    """`allowed`, or nothing if a reply of one token could not carry one of its characters."""
    return np.zeros_like(allowed) if (allowed & partial_tokens(vocab)).any() else allowed


def _favouring(tokens: Mask, can_end: bool, vocab: Vocabulary) -> Bias:
    ends = vocab.eos_token_ids if can_end and tokens.any() else ()
    return dict.fromkeys([*np.flatnonzero(tokens).tolist(), *ends], FAVOUR)
