"""Masks for a whole draft, against one fork for each token."""

import random

import numpy as np
import pytest
from support.walking import vocabulary

import tokensieve as ts

VOCAB = vocabulary(["[", "]", ",", "1", "0", "1,", "]]", " "])
[END] = VOCAB.eos_token_ids
CONSTRAINTS = [ts.Regex(r"\[1(,10*)*\]"), ts.JsonSchema(True), ts.Lark('start: "[" start* "]"')]


@pytest.mark.parametrize("max_tokens", [None, 6])
@pytest.mark.parametrize("constraint", CONSTRAINTS, ids=["regex", "json", "lark"])
def test_each_row_is_the_mask_after_its_path(constraint, max_tokens):
    rng, matcher = random.Random(0), ts.compile(constraint, VOCAB).matcher(max_tokens)
    assert matcher.advance(0)
    before, verdicts = matcher.allowed_tokens().tolist(), set()
    for is_chain in [True, False] * 20:
        tokens, parents, reached = [], [], {-1: matcher}
        for at in range(8):
            parents.append(at - 1 if is_chain else rng.randrange(-1, at))
            parent = reached.get(parents[-1])
            is_careful = parent is not None and rng.random() < 0.8
            tokens.append(rng.choice(parent.allowed_tokens() if is_careful else range(-1, END + 2)))
            if parent and 0 <= tokens[-1] <= END and (fork := parent.fork()).advance(tokens[-1]):
                reached[at] = fork

        mask, expected = VOCAB.new_mask(10), VOCAB.new_mask(10)
        expected[:9] = 1 << END
        for at, each in reached.items():
            each.fill_mask(expected, at + 1)
        legal = matcher.fill_draft_masks(tokens, mask, None if is_chain else np.array(parents))
        assert legal == [at in reached for at in range(8)]
        assert np.array_equal(mask, expected)
        verdicts.update(legal)
    assert verdicts == {True, False}
    assert matcher.allowed_tokens().tolist() == before


@pytest.mark.parametrize(
    ("rows", "parents", "reason"),
    [
        (2, None, "need 3 rows"),
        (3, [-1], "as many parents"),
        (3, [-1, 1], r"parents\[1\] is 1"),
        (3, [-2, 0], r"parents\[0\] is -2"),
    ],
)
def test_a_malformed_draft_writes_nothing(rows, parents, reason):
    mask = VOCAB.new_mask(rows)
    with pytest.raises(ValueError, match=reason):
        ts.compile(CONSTRAINTS[0], VOCAB).matcher().fill_draft_masks([0, 3], mask, parents)
    assert np.array_equal(mask, VOCAB.new_mask(rows))
