"""`classify`, against probabilities worked out by hand or by plain forward passes."""

import enum
import math
from typing import Literal

import numpy as np
import pytest
from support import models
from support.networks import constant, plain_logprobs, real, scripted, tiny, wrap

import tokensieve as ts


def test_a_labels_probability_sums_over_its_spellings():
    model = constant(["a", "b", "ab"], [0.5, 0.2, 0.1, 0.2])
    result = ts.classify(model, "", ["aaa", "ab", "b", "ab"])
    assert result.probs == pytest.approx({"aaa": 5 / 21, "ab": 8 / 21, "b": 8 / 21})
    assert result.mass == pytest.approx(0.105)
    assert model.calls == result.usage.passes == 1


@pytest.mark.parametrize("answer", ["no", "not sure", ""])
def test_a_label_may_begin_another(answer):
    result = ts.classify(scripted([*"not sure", "no"], answer), "", ["", "no", "not sure"])
    assert result.best == next(iter(result.probs)) == answer
    assert result.probs[answer] > 0.99


def test_a_likely_spelling_is_found_among_very_many():
    model = constant(["a", "aa", "b"], [0.9, 1e-9, 0.01, 0.09])
    result = ts.classify(model, "", ["a" * 12, "b"])
    assert result.mass == pytest.approx((0.9**12 + 0.01) * 0.09)


def test_labels_that_end_at_a_word():
    model = constant(["a", "b", " ", "."], [0.3, 0.2, 0.25, 0.15, 0.1])
    result = ts.classify(model, "", ["a", "a b"], end="word")
    # Each may follow a space. After "a", a space leads to the longer label.
    short, long = 1.25 * 0.3 * 0.25, 1.25 * 0.3 * 0.25 * 0.2 * 0.5
    assert result.mass == pytest.approx(short + long)
    assert result.probs["a"] == pytest.approx(short / (short + long))


def test_a_transformers_model_scores_as_its_plain_passes_do():
    model, labels = wrap(tiny("llama")), ["no", "none", "é"]
    result, prompt = (
        ts.classify(model, "Hi", labels, end="eos", spellings=False),
        model.vocab.encode("Hi"),
    )
    for label in labels:
        tail = [*model.vocab.encode(label), 2]
        rows = (plain_logprobs(model.model, prompt + tail[:at]) for at in range(len(tail)))
        expected = sum(map(np.take, rows, tail))
        assert math.log(result.probs[label] * result.mass) == pytest.approx(expected, abs=1e-3)


def test_real_models():
    prompt = "The Statue of Liberty stands in the city of"
    result = ts.classify(real(models.SMOLLM), prompt, ["New", "New York", "Paris"])
    assert (result.best, 0.05 < result.mass < 1) == ("New York", True)
    prompt = "Is this review positive or negative? I loved it."
    result = ts.classify(real(models.T5), prompt, ["negative", "positive"])
    assert (result.best, result.mass > 0.9) == ("positive", True)


@pytest.mark.parametrize(
    ("labels", "error"),
    [
        ("ab", TypeError),
        ([1], TypeError),
        (int, TypeError),
        (list[str], TypeError),
        (Literal[1, "1"], ValueError),
        ([], ValueError),
        (["a", "c"], ts.VocabularyError),
        (["b"], ts.NoValidOutput),
    ],
)
def test_bad_labels(labels, error):
    with pytest.raises(error, match="label"):
        ts.classify(constant(["a", "b"], [1, 0, 1]), "", labels)


class Opaque:
    """A table model that does not tell that only its text matters, with `unused` more tokens."""

    def __init__(self, unused):
        tokens = ["a", "b", "ab", *map(str, range(unused))]
        model = constant(tokens, [0.5, 0.2, 0.1, *[0] * unused, 0.2])
        self.vocab, self.logprobs = model.vocab, model.logprobs


@pytest.mark.parametrize("model", [constant(["a", "b", "ab"], [0.5, 0.2, 0.1, 0.2]), Opaque(0)])
def test_small_models_are_exact_over_many_spellings(model):
    result = ts.classify(model, "", ["ab" * 10, "a" * 24])
    assert result.probs["ab" * 10] == pytest.approx(0.2**10 / (0.2**10 + 0.5**24))
    assert result.unexplored == 0
    assert ts.classify(model, "", ["ab" * 7]).mass == pytest.approx(0.2**8)


def test_a_table_model_takes_one_row_for_each_text():
    model = constant(["a", "b", "ab"], [0.5, 0.2, 0.1, 0.2])
    assert math.log(ts.classify(model, "", ["ab" * 50]).mass) == pytest.approx(51 * math.log(0.2))
    assert (model.calls, model.rows) == (1, 101)


def test_a_search_that_is_cut_short_says_so():
    model = Opaque(2000)
    assert ts.classify(model, "", ["ab" * 6]).mass == pytest.approx(0.2**7, rel=0.01)
    with pytest.warns(RuntimeWarning, match="may not be the likeliest"):
        result = ts.classify(model, "", ["ab" * 10, "a" * 24])
    assert result.mass < 0.2 * (0.2**10 + 0.5**24) < result.mass + result.unexplored


def one_word(odds):
    """A model that writes one token, with the `odds` for its prompt, and then ends."""
    tokens = list(dict.fromkeys(token for each in odds.values() for token in each))

    def table(text):
        return [*(odds.get(text, {}).get(token, 0) for token in tokens), text not in odds]

    return ts.TableModel(tokens, table)


def test_a_label_counts_in_all_its_spellings():
    odds = {"yes": 0.1, "Yes": 0.1, "YES.": 0.1, " yes": 0.1, "yeah": 0.3, "no": 0.3}
    model, labels = one_word({"Q": odds}), ["yes", "no"]
    for spellings, yes in [(False, 0.1), (True, 0.4), ({"yes": ["Yeah"]}, 0.7)]:
        result = ts.classify(model, "Q", labels, spellings=spellings)
        assert (result.probs["yes"], result.mass) == pytest.approx((yes / (yes + 0.3), yes + 0.3))
    with pytest.raises(ValueError, match="no label"):
        ts.classify(model, "Q", labels, spellings={"maybe": ["yeah"]})


def test_a_spelling_counts_for_one_label_at_most():
    model = one_word({"Q": {"us": 0.1, "US": 0.3, "Us": 0.6}})
    assert ts.classify(model, "Q", ["us", "US"]).probs == pytest.approx({"US": 0.75, "us": 0.25})


def test_an_enum_or_a_literal_gives_its_members():
    kinds = enum.Enum("Kinds", {"BILL": "billing", "TECH": 2})
    model = one_word({"Q": {"billing": 0.2, "tech": 0.6, "1": 0.15, "true": 0.05}})
    assert ts.classify(model, "Q", kinds).probs == pytest.approx({kinds(2): 0.75, kinds.BILL: 0.25})
    assert ts.classify(model, "Q", Literal["billing", 1]).probs == pytest.approx(
        {"billing": 4 / 7, 1: 3 / 7}
    )


@pytest.mark.parametrize("prior", ["blank", {"a": 9, "b": 1}])
def test_the_prior_is_divided_out(prior):
    model = one_word({"blank": {"a": 0.45, "b": 0.05, "c": 0.5}, "Q": {"a": 0.6, "b": 0.4}})
    result = ts.classify(model, "Q", ["a", "b"], prior=prior)
    assert (result.best, result.probs["b"], result.mass) == ("b", pytest.approx(6 / 7), 1)
    with pytest.raises(ValueError, match="prior"):
        ts.classify(model, "Q", ["a", "b"], prior={"a": 1})


def test_many_prompts_share_their_passes():
    odds = {f"Q{n}": {"a": n, "b": 10 - n} for n in range(10)}
    model = one_word(odds)
    results = ts.classify_many(model, iter(odds), ["a", "b"], batch_size=4)
    assert model.calls == 3
    assert results == [ts.classify(model, prompt, ["a", "b"]) for prompt in odds]


def test_a_failed_prompt_loses_no_other():
    model, prompts = one_word({"Q": {"a": 1, "b": 2}}), ["Q", None, "other", "Q"]
    results = ts.classify_many(model, prompts, ["a", "b"], on_error=lambda _, error: type(error))
    assert (results[1:3], results[3].best) == ([TypeError, ts.NoValidOutput], "b")
    with pytest.raises(TypeError, match=r"^prompt 1: ") as caught:
        ts.classify_many(model, prompts, ["a", "b"], batch_size=2)
    assert [each and each.best for each in caught.value.results] == ["b", None, None, None]
