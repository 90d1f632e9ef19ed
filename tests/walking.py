"""Texts through masks: random walks, and given texts a token at a time."""

import random

import numpy as np

import tokensieve as ts


def walks(constraint, vocab, count, max_tokens, seed=0):
    """Random texts, each made only of tokens that the masks allowed."""
    index, rng = ts.compile(constraint, vocab), random.Random(seed)
    for _ in range(count):
        matcher, text = index.matcher(max_tokens=max_tokens), b""
        while not matcher.is_finished:
            allowed = matcher.allowed_tokens()
            assert len(allowed), f"no token may follow {text!r}"
            token = int(allowed[rng.randrange(len(allowed))])
            assert matcher.advance(token)
            text += b"" if token in vocab.eos_token_ids else vocab.token_bytes(token)
        yield text.decode()


def admits(index, tokens):
    """Whether each token is in the mask before it, and the text is then complete."""
    matcher, mask = index.matcher(), index.vocab.new_mask()
    for token in tokens:
        matcher.fill_mask(mask)
        if not mask.view(np.uint32)[0, token >> 5] >> (token & 31) & 1:
            return False
        assert matcher.advance(token)
    return matcher.is_complete


def vocabulary(pieces, specials=()):
    """The `pieces` as tokens, then `specials`, then the end token."""
    tokens = [p if isinstance(p, bytes) else p.encode() for p in (*pieces, *specials, "<end>")]
    special_ids = range(len(pieces), len(tokens))
    return ts.Vocabulary(tokens, eos_token_ids=[len(tokens) - 1], special_token_ids=special_ids)
