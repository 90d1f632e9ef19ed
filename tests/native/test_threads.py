"""Batches on several threads share an index, and get the masks that one matcher at a time does."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import tokensieve as ts
from tokensieve import grammars

TOKENS = [bytes([byte]) for byte in range(256)] + [b'{"', b'":', b'",', b"SELECT ", b"<end>"]
VOCAB = ts.Vocabulary(TOKENS, [len(TOKENS) - 1])
SCHEMA = {"type": "object", "additionalProperties": {"items": {"maxLength": 3}, "type": "array"}}


@pytest.mark.parametrize("rows", [6, 64])
@pytest.mark.parametrize(
    "constraint",
    [ts.JsonSchema(SCHEMA), grammars.sql(), ts.Regex(r"(\w{1,9} ){9}")],
    ids=["schema", "grammar", "regex"],
)
def test_batches_on_several_threads_get_the_masks_of_one(constraint, rows):
    shared, alone = ts.compile(constraint, VOCAB), ts.compile(constraint, VOCAB)

    def decode(seed):
        rng, matchers = random.Random(seed), [shared.matcher() for _ in range(rows)]
        steps = []
        for _ in range(12):
            ts.fill_masks(matchers, mask := VOCAB.new_mask(rows))
            tokens = [rng.choice(matcher.allowed_tokens()) for matcher in matchers]
            assert all(map(ts.Matcher.advance, matchers, tokens))
            steps.append((mask, tokens))
        return steps

    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(decode, range(3)))
    for steps in runs:
        matchers, expected = [alone.matcher() for _ in range(rows)], VOCAB.new_mask(rows)
        for mask, tokens in steps:
            for row, matcher in enumerate(matchers):
                matcher.fill_mask(expected, row)
                assert matcher.advance(tokens[row])
            assert (mask == expected).all()
