"""Indexes and matchers: masks, history, end tokens, forced text, batches and misuse."""

import copy
import gc
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import regex
import torch
from hypothesis import given
from hypothesis import strategies as st

import tokensieve as ts

PIECES = ["ab", "abc", "ba", "ba", "aaa", "12", "on", "once", " a", " ab", "  ", " on", "a b", "b."]
TEXTS = [chr(code) for code in range(32, 127)] + PIECES
END, STOP, SPECIAL, EMPTY, PADDING = range(len(TEXTS), len(TEXTS) + 5)
SIZE = 140
TOKENS = [text.encode() for text in TEXTS] + [b"<end>", b"b", b"a", b""]
VOCAB = ts.Vocabulary(TOKENS, [END, STOP], special_token_ids=[SPECIAL], size=SIZE)
PATTERNS = ["on|once", "(ab)*c?", r"[a-c]{2,5}\.", r"\d+(\.\d{1,2})?", " ?a( b)*", "  a", ".*", ""]


def ids(*texts):
    return [TEXTS.index(text) for text in texts]


def start(pattern, vocab=VOCAB, **options):
    return ts.compile(ts.Regex(pattern), vocab).matcher(**options)


def allowed(matcher):
    return set(matcher.allowed_tokens().tolist())


def bits(row):
    return set(np.flatnonzero(np.unpackbits(row.view(np.uint8), bitorder="little")).tolist())


def expected(pattern, text, pieces=TEXTS):
    """The mask after `text`, by the regex package."""
    viable = {i for i, p in enumerate(pieces) if regex.fullmatch(pattern, text + p, partial=True)}
    return viable | ({END, STOP} if regex.fullmatch(pattern, text) else set())


@pytest.mark.parametrize("drop", [False, True])
@given(pattern=st.sampled_from(PATTERNS), rng=st.randoms(use_true_random=False))
def test_masks_and_moves_agree_with_the_regex_package(drop, pattern, rng):
    matcher, text = start(pattern, drop_first_space=drop), ""
    pieces = [piece.removeprefix(" ") for piece in TEXTS] if drop else TEXTS
    for _ in range(6):
        mask = expected(pattern, text, pieces)
        assert allowed(matcher) == mask
        assert {token for token in range(SIZE) if matcher.validate([token])} == mask
        assert {token for token in range(SIZE) if matcher.fork().advance(token)} == mask
        assert matcher.is_complete == (END in mask)
        if mask == {END, STOP}:
            break
        token = rng.choice(sorted(mask - {END, STOP}))
        assert matcher.advance(token)
        text, pieces = text + pieces[token], TEXTS


@given(st.lists(st.tuples(st.sampled_from("ttttxrrfz"), st.integers(0, 1000)), max_size=30))
def test_history_behaves_as_a_list_of_texts(actions):
    pattern = "(ab|c{1,3}d)*"
    matcher, texts, abandoned = start(pattern), [""], []
    for action, number in actions:
        if action in "tx":
            choices = sorted(expected(pattern, texts[-1]) - {END, STOP})
            token = choices[number % len(choices)]
            assert matcher.advance(token) if action == "t" else matcher.advance_text(TEXTS[token])
            texts.append(texts[-1] + TEXTS[token])
        elif action == "r":
            steps = number % len(texts)
            matcher.rollback(steps)
            del texts[len(texts) - steps :]
        elif action == "f":
            abandoned.append((matcher, texts[-1]))
            matcher = matcher.fork()
        else:
            matcher.reset()
            del texts[1:]
        assert allowed(matcher) == expected(pattern, texts[-1])
    for original, text in abandoned:
        assert allowed(original) == expected(pattern, text)


def test_a_refused_advance_is_not_counted():
    matcher = start("abc")
    assert matcher.advance_text("a")
    assert not matcher.advance(*ids("a"))
    assert not matcher.advance_text("bx")
    assert not matcher.advance(END)
    assert matcher.advance_text("")
    matcher.rollback(2)
    assert allowed(matcher) == expected("abc", "")


def test_only_end_tokens_follow_an_end_token():
    matcher = start("a*")
    assert matcher.advance(STOP)
    assert (matcher.is_finished, matcher.is_complete) == (True, True)
    assert allowed(matcher) == {END, STOP}
    assert not matcher.advance(*ids("a"))
    assert not matcher.advance_text("a")
    assert (matcher.forced_bytes(), matcher.forced_tokens()) == (b"", [])
    assert matcher.advance(END)
    matcher.rollback(1)
    assert matcher.is_finished
    matcher.rollback(1)
    assert not matcher.is_finished


def test_tokens_that_are_not_text_are_never_allowed():
    matcher = start("[ab<].*")
    for token in (END, STOP, SPECIAL, EMPTY, PADDING, SIZE - 1):
        assert token not in allowed(matcher)
        assert not matcher.advance(token)


def test_validate_counts_the_legal_prefix_and_takes_nothing():
    matcher = start("ab?")
    assert matcher.validate([*ids("a", "b"), END, STOP]) == 4
    assert matcher.validate(np.array([*ids("a"), END, *ids("b")])) == 2
    assert matcher.validate(torch.tensor(ids("b", "a"))) == 0
    assert matcher.validate([]) == 0
    assert allowed(matcher) == expected("ab?", "")


def test_text_may_stop_in_the_middle_of_a_character(byte_vocab):
    matcher = start("Zü|Zä", byte_vocab)
    assert (matcher.forced_bytes(), matcher.forced_tokens()) == (b"Z\xc3", [*b"Z\xc3"])
    assert matcher.advance_text(b"Z\xc3")
    assert allowed(matcher) == {0xA4, 0xBC}
    assert not matcher.is_complete


def test_a_long_history_is_freed_on_a_small_stack():
    def run():
        matcher = start("a*")
        (token,) = ids("a")
        return sum(matcher.advance(token) for _ in range(200_000))

    previous = threading.stack_size(256 * 1024)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(run).result() == 200_000
    finally:
        threading.stack_size(previous)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_is_a_fork(duplicate):
    matcher = start("ab")
    assert duplicate(matcher).advance_text("ab")
    assert not matcher.is_complete


def test_warming_changes_no_mask():
    index = ts.compile(ts.Regex(PATTERNS[2]), VOCAB)
    index.warm()
    assert allowed(index.matcher()) == expected(PATTERNS[2], "")


def test_a_vocabulary_that_holds_its_own_matcher_is_collected():
    vocab = ts.Vocabulary(TOKENS, [END])
    vocab.kept = (ts.compile(ts.Regex("a"), vocab), start("a", vocab))
    reference = weakref.ref(vocab)
    del vocab
    gc.collect()
    assert reference() is None


class TestForcedTokens:
    @pytest.mark.parametrize(
        ("encoded", "tokens"),
        [
            (ids("a", "b", "c", "1"), ids("a", "b", "c", "1")),
            (ids(" ab", "c", "1"), ids("abc", "1")),
            ([SPECIAL, *ids("b", "c", "1")], ids("abc", "1")),
            ([SIZE], ids("abc", "1")),
            ([], ids("abc", "1")),
        ],
    )
    def test_the_encoder_is_used_only_if_it_spells_the_text(self, encoded, tokens):
        vocab = ts.Vocabulary(TOKENS, [END], [SPECIAL], encode={"abc1": encoded}.get)
        matcher = start("abc1[xy]", vocab)
        assert (matcher.forced_bytes(), matcher.forced_tokens()) == (b"abc1", tokens)

    def test_nothing_is_forced_where_the_text_may_end(self):
        matcher = start("on|once")
        assert matcher.forced_tokens() == ids("on")
        assert matcher.advance_text("on")
        assert matcher.forced_bytes() == b""

    def test_a_greedy_dead_end_is_avoided(self):
        vocab = ts.Vocabulary([b"", b"ab", b"a", b"bc"], [0])
        assert start("abc", vocab).forced_tokens() == [2, 3]

    def test_a_first_space_is_dropped_from_the_encoder_s_tokens(self):
        vocab = ts.Vocabulary(TOKENS, [END], encode=lambda _: ids(" ab", "c"))
        assert start("abc", vocab, drop_first_space=True).forced_tokens() == ids(" ab", "c")

    def test_a_first_space_that_belongs_to_the_text_is_written_twice(self):
        assert start(" x", drop_first_space=True).forced_tokens() == ids("  ", "x")


class TestMaskLayouts:
    MASK = expected("a.*", "")

    def test_a_new_mask_allows_everything(self):
        mask = VOCAB.new_mask(3)
        assert (mask.shape, mask.dtype) == ((3, 5), np.int32)
        assert (mask == -1).all()

    def test_only_the_given_row_is_written(self):
        mask = VOCAB.new_mask(3)
        start("a.*").fill_mask(mask, row=np.int64(1))
        assert bits(mask[1]) == self.MASK
        assert (mask[[0, 2]] == -1).all()

    @pytest.mark.parametrize(
        "view", [lambda m: m[0], lambda m: m[::2], lambda m: m[:, :6], torch.from_numpy]
    )
    def test_views_and_tensors_are_written_in_place(self, view):
        mask = np.full((4, 9), -1, np.int32)
        start("a.*").fill_mask(view(mask))
        assert bits(mask[0, : view(mask).shape[-1]]) == self.MASK
        assert (mask[1:] == -1).all()

    @pytest.mark.parametrize("wrap", [np.int16, np.uint64, np.array, torch.tensor])
    def test_a_token_may_be_any_kind_of_integer(self, wrap):
        assert start("a").advance(wrap(*ids("a")))


def read_only(mask):
    view = mask.view()
    view.flags.writeable = False
    return view


def overlapping(mask):
    return np.lib.stride_tricks.as_strided(mask, strides=(4, 4))


def misaligned(mask):
    return mask.view(np.uint8)[:, 1:-3].view(np.int32)


class TestMisuse:
    @pytest.mark.parametrize(
        "fill", [ts.Matcher.fill_mask, lambda m, mask: ts.fill_masks([m], mask)]
    )
    @pytest.mark.parametrize(
        ("spoil", "error", "message"),
        [
            (lambda m: m[:, :4], ValueError, "has 4 words, but this vocabulary needs 5"),
            (lambda m: m[:, :0], ValueError, "has 0 words"),
            (lambda m: m[:, ::2], ValueError, "contiguous"),
            (lambda m: m[:, ::-1], ValueError, "contiguous"),
            (lambda m: m.T, ValueError, "contiguous"),
            (lambda m: torch.from_numpy(m)[:, ::2], ValueError, "contiguous"),
            (lambda m: m[None], ValueError, "dimensions"),
            (lambda m: m[0, 0, ...], ValueError, "dimensions"),
            (read_only, ValueError, "read-only"),
            (overlapping, ValueError, "share memory"),
            (misaligned, ValueError, "aligned"),
            (lambda m: m.view(np.float32), TypeError, "int32, not float32"),
            (lambda m: m.view(np.int64), TypeError, "int32, not int64"),
            (lambda m: m.view(m.dtype.newbyteorder()), TypeError, "int32"),
            (lambda m: torch.from_numpy(m).to("meta"), TypeError, "CPU tensor"),
            (lambda m: m.tolist(), TypeError, "not list"),
        ],
    )
    def test_a_bad_mask_is_left_alone(self, fill, spoil, error, message):
        mask = np.full((10, 10), 7, np.int32)
        with pytest.raises(error, match=message):
            fill(start("a"), spoil(mask))
        assert (mask == 7).all()

    @pytest.mark.parametrize(
        ("misuse", "error", "message"),
        [
            (lambda m: m.advance(-1), ValueError, "-1 is out of range"),
            (lambda m: m.advance(SIZE), ValueError, "140 is out of range"),
            (lambda m: m.advance(2**32 + TEXTS.index("b")), ValueError, "out of range"),
            (lambda m: m.advance(10**30), ValueError, "out of range"),
            (lambda m: m.advance(1.0), TypeError, "float"),
            (lambda m: m.advance("b"), TypeError, "str"),
            (lambda m: m.validate([END, SIZE]), ValueError, "out of range"),
            (lambda m: m.validate(b"b"), TypeError, "integers"),
            (lambda m: m.advance_text(3), TypeError, "str or bytes"),
            (lambda m: m.advance_text("b\ud800"), ValueError, "surrogate.*position 1"),
            (lambda m: m.rollback(2), ValueError, "there have been 1"),
            (lambda m: m.rollback(-1), ValueError, "negative"),
            (lambda m: m.fill_mask(VOCAB.new_mask(2), 2), IndexError, "has 2 rows"),
            (lambda m: m.fill_mask(VOCAB.new_mask(2), -1), IndexError, "row -1"),
        ],
    )
    def test_a_bad_argument_changes_nothing(self, misuse, error, message):
        matcher = start("abc")
        matcher.advance_text("a")
        with pytest.raises(error, match=message):
            misuse(matcher)
        assert matcher.forced_bytes() == b"bc"
        matcher.rollback(1)
        assert matcher.forced_bytes() == b"abc"

    def test_two_threads_never_lose_an_advance(self):
        matcher, text = start("a*"), "a" * 100_000

        def attempt(_):
            try:
                return matcher.advance_text(text)
            except ts.Error as error:
                return str(error)

        with ThreadPoolExecutor(4) as pool:
            outcomes = list(pool.map(attempt, range(100)))
        assert all(outcome is True or "another thread" in outcome for outcome in outcomes)
        matcher.rollback(outcomes.count(True))
        with pytest.raises(ValueError, match="there have been 0"):
            matcher.rollback(1)


class TestBatches:
    @pytest.mark.parametrize("repeats", [1, 2000])
    def test_each_row_is_its_matcher_s_mask(self, repeats):
        matchers = [*map(start, PATTERNS), None]
        mask = np.full((len(matchers) * repeats + 1, 5), 7, np.int32)
        ts.fill_masks(matchers * repeats, mask)
        first = mask[: len(matchers)]
        assert [bits(row) for row in first[:-1]] == [expected(p, "") for p in PATTERNS]
        assert (first[-1] == -1).all()
        assert (mask[:-1] == np.tile(first, (repeats, 1))).all()
        assert (mask[-1] == 7).all()

    @pytest.mark.parametrize(
        ("others", "error", "message"),
        [
            (lambda: [None, None], ValueError, "2 rows cannot serve 3"),
            (lambda: ["a"], TypeError, "Matcher or None"),
            (lambda: [start("a", ts.Vocabulary(TOKENS, [END]))], ValueError, "row 1 has another"),
        ],
    )
    def test_a_bad_batch_writes_nothing(self, others, error, message):
        mask = np.full((2, 5), 7, np.int32)
        with pytest.raises(error, match=message):
            ts.fill_masks([start("a"), *others()], mask)
        assert (mask == 7).all()

    def test_threads_share_an_index(self):
        index = ts.compile(ts.Regex("[ab]{0,40}c"), VOCAB)

        def mask_after(length):
            matcher = index.matcher()
            matcher.advance_text("a" * length)
            return allowed(matcher)

        with ThreadPoolExecutor(4) as pool:
            masks = list(pool.map(mask_after, range(41)))
        assert masks == [expected("[ab]{0,40}c", "a" * length) for length in range(41)]

    @pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    def test_a_forked_process_fills_batches(self):
        matchers = [start("a.*")] * 20_000
        before, after = VOCAB.new_mask(len(matchers)), VOCAB.new_mask(len(matchers))
        ts.fill_masks(matchers, before)
        child = os.fork()
        if child == 0:
            try:
                ts.fill_masks(matchers, after)
            finally:
                os._exit(int((before != after).any()))
        assert os.waitpid(child, 0)[1] == 0
