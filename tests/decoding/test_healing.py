"""`heal`: a string prompt that ends within a token."""

import pytest
from support.networks import constant

import tokensieve as ts

TOKENS = ["in", " ", " P", " Paris", " Rome", *"PRarisome."]
CITY = ts.Choice(["Paris", "Rome"])


def natural(text):
    """It has seen " Paris" only as one token, so after a part of that it is lost."""
    odds = {"in": {" Paris": 0.6, " Rome": 0.3, " ": 0.01, " P": 0.01}, "in ": {"R": 1}}
    own = odds.get(text, {None: 1})
    return [own.get(token, 1e-9) for token in [*TOKENS, None]]


def speller():
    return ts.TableModel(TOKENS, natural)


@pytest.mark.parametrize(
    ("prompt", "constraint", "healed", "plain"),
    [("in ", CITY, "Paris", "Rome"), ("in ", None, "Paris", "R"), ("in P", None, "aris", "")],
)
def test_the_output_may_begin_within_the_prompts_last_token(prompt, constraint, healed, plain):
    model = speller()
    result = ts.generate(model, prompt, constraint)
    assert (result.text, result.overrides) == (healed, ())
    assert b"".join(map(model.vocab.token_bytes, result.tokens[:-1])).decode() == healed
    assert result.usage.output_tokens == len(result.tokens)
    assert "".join(piece.delta for piece in ts.stream(model, prompt, constraint)) == healed
    assert ts.generate(model, prompt, constraint, heal=False).text == plain


def test_draws_follow_the_odds_of_the_tokens_that_begin_with_the_end():
    results = ts.generate_many(speller(), ["in "] * 300, CITY, temperature=1, seed=0)
    share = sum(result.text == "Paris" for result in results) / 300
    assert share == pytest.approx(0.61 / 0.92, abs=0.08)


def test_the_budget_counts_the_tokens_of_the_output_alone():
    result = ts.generate(speller(), "in ", CITY, max_tokens=5)
    assert (result.text, len(result.tokens)) == ("Rome", 5)


def test_nothing_is_asked_if_no_longer_token_is_allowed():
    model = constant([" ", " a", "1"], [1, 1, 1, 1])
    assert ts.generate(model, "1 ", ts.Choice(["1"])).usage.passes == 0
