"""`Seq`, `TableModel`, `Vocabulary.encode`, and models that users write themselves."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from support.networks import constant

import tokensieve as ts


def test_equal_sequences_are_one_object():
    seq = ts.Seq([5, 6]).extend(np.int64(7))
    assert seq is ts.Seq().extend(np.array([5, 6, 7])) is pickle.loads(pickle.dumps(seq))
    assert (list(seq), seq.tokens, seq.token, len(seq)) == ([5, 6, 7], (5, 6, 7), 7, 3)
    assert (seq[0], seq[-1], seq[1:]) == (5, 7, (6, 7))
    assert seq.parent is seq.prefix(2) is seq.parent.extend(9).parent
    assert (seq.prefix(0), ts.Seq().parent, ts.Seq().token) == (ts.Seq(), None, None)


def test_a_long_sequence_is_freed_with_its_last_reference():
    seq = ts.Seq(range(10**6, 10**6 + 30_000))
    first = weakref.ref(seq.prefix(1))
    del seq
    gc.collect()
    assert first() is None


@pytest.mark.parametrize(("tokens", "error"), [([-1], ValueError), ("ab", TypeError)])
def test_a_sequence_holds_only_ids(tokens, error):
    with pytest.raises(error):
        ts.Seq(tokens)


def test_encode_backs_off_from_a_match_that_leads_nowhere():
    vocab = ts.Vocabulary([b"a", b"ab", b"bc", b"<end>"], [3])
    assert (vocab.encode("abab"), vocab.encode("abc"), vocab.encode("")) == ([1, 1], [0, 2], [])
    with pytest.raises(ts.VocabularyError, match="é"):
        vocab.encode("abéa")


def test_encode_trusts_the_encoder_only_if_it_spells_the_text():
    vocab = ts.Vocabulary([b"a", b"aa", b"<end>"], [2], encode=lambda _: [0, 0])
    assert (vocab.encode("aa"), vocab.encode("aaaa")) == ([0, 0], [1, 1])


def test_a_table_model_reads_the_text_so_far():
    model = ts.TableModel(["a", "b"], lambda text: [3, 1, 0] if text == "a" else [1, 1, 2])
    rows = model.logprobs([ts.Seq([0]), ts.Seq()])
    np.testing.assert_allclose(np.exp(rows), [[0.75, 0.25, 0], [0.25, 0.25, 0.5]])
    scores, nothing = model.score([ts.Seq(), ts.Seq()], [[0, 1, 2], []])
    np.testing.assert_allclose(np.exp(scores), [0.25, 0.25, 0.5])
    assert (len(nothing), model.calls, model.rows) == (0, 2, 5)
    assert isinstance(model, ts.Model)


@pytest.mark.parametrize("prompt", ["Q: é", [{"role": "user", "content": "Q: é"}]])
def test_a_table_sees_a_prompt_that_its_tokens_cannot_spell(prompt):
    model = ts.TableModel(["a", "b"], lambda text: [0, 1, 0] if text == "Q: é" else [1, 0, 2])
    assert ts.generate(model, prompt).text == "b"


@pytest.mark.parametrize("row", [[1], [0, 0], [-1, 2], [np.nan, 1]])
def test_a_bad_table_is_reported(row):
    with pytest.raises(ValueError, match="2 probabilities"):
        ts.generate(constant(["a"], row), "")


class Countdown:
    """A model with the protocol's members alone, whose rows must not be written to."""

    vocab = ts.Vocabulary([b"0", b"1", b"2", b"3", b"<end>"], [4])
    rows = np.log(np.roll(np.eye(5), -1, 1) * 0.95 + 0.01)

    def logprobs(self, seqs):
        (seq,) = seqs
        return self.rows[seq.token][None]

    def score(self, seqs, tails):
        raise NotImplementedError

    def chat(self, messages, open):
        assert open
        return self.vocab.encode(messages[-1]["content"])


def test_a_model_of_ones_own():
    before = Countdown.rows.copy()
    assert ts.generate(Countdown(), "3", ts.Regex("[0-3]+")).text == "210"
    assert ts.generate(Countdown(), [{"role": "user", "content": "2"}], int).value == 10
    np.testing.assert_array_equal(Countdown.rows, before)


def test_rows_of_the_wrong_width_are_reported():
    model = Countdown()
    model.rows = model.rows[:, :4]
    with pytest.raises(ValueError, match="shape"):
        ts.generate(model, "3")
