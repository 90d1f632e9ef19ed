"""`classify`, against probabilities worked out by hand or by plain forward passes."""

import math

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
    result, prompt = ts.classify(model, "Hi", labels, end="eos"), model.vocab.encode("Hi")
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
