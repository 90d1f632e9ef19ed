"""Pickles of matchers, indexes, vocabularies and constraints."""

import copy
import gc
import pickle
import random
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from storage_samples import CONSTRAINTS, END, TOKENS, vocabulary

import tokensieve as ts
from tokensieve._storage import pickles, vocabularies

VOCAB = vocabulary()


def again(value):
    return pickle.loads(pickle.dumps(value))


def elsewhere(value, code):
    """What `code` prints in a new process, where `data` is the pickle of `value`."""
    lead = "import pickle, sys, tokensieve as ts; data = sys.stdin.buffer.read()\n"
    command = [sys.executable, "-c", lead + code]
    return subprocess.check_output(command, input=pickle.dumps(value)).decode().split()


def observed(matcher):
    flags = matcher.closed_by_budget, matcher.is_complete, matcher.is_finished
    return flags, matcher.allowed_tokens().tolist(), matcher.forced_tokens()


def walk(constraint, seed):
    """A matcher after some random steps, and how many."""
    rng, index = random.Random(seed), ts.compile(constraint, VOCAB)
    with pytest.raises(ts.BudgetError) as refusal:
        index.matcher(0)
    budget = None if seed == 0 else refusal.value.needed + seed
    matcher, steps = index.matcher(budget, drop_first_space=seed % 2 == 1), 0
    for _ in range(rng.randrange(1, budget or 30) + 2):
        token = rng.choice(matcher.allowed_tokens().tolist())
        if VOCAB.is_text(token) and rng.random() < 0.2:
            steps += matcher.advance_text(VOCAB.token_bytes(token))
        else:
            steps += matcher.advance(token)
        if steps and rng.random() < 0.1:
            matcher.rollback(1)
            steps -= 1
    return matcher, steps


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_a_matcher_and_its_whole_history_survive(name):
    def unwound(matcher, steps):
        states = [observed(matcher)]
        for _ in range(steps):
            matcher.rollback(1)
            states.append(observed(matcher))
        with pytest.raises(ValueError, match="roll"):
            matcher.rollback(1)
        return states

    for seed in range(8):
        matcher, steps = walk(CONSTRAINTS[name][0], seed)
        data, expected = pickle.dumps(matcher), unwound(matcher, steps)
        # A new index has none of the masks and plans that the walk cached.
        pickles._INDEXES.clear()
        assert unwound(pickle.loads(data), steps) == expected


def test_a_long_history():
    matcher = ts.compile(ts.Regex("a{100000}b"), VOCAB).matcher()
    assert all(matcher.advance(ord("a")) for _ in range(100_000))
    assert again(matcher).forced_bytes() == b"b"


def test_the_same_process_gets_its_own_objects_back():
    twin = vocabulary()
    index = ts.compile(ts.Regex("a+"), twin)
    assert again(twin) is copy.copy(twin) is copy.deepcopy(twin) is twin
    assert again(index) is copy.copy(index) is copy.deepcopy(index) is index
    ts.fill_masks([index.matcher(), again(index.matcher())], twin.new_mask(2))


def test_matchers_that_were_pickled_apart_share_one_batch():
    matchers = [ts.compile(ts.Choice([letter]), vocabulary()).matcher() for letter in "abc"]
    code = """
matchers = [pickle.loads(each) for each in pickle.loads(data)]
mask = ts.Vocabulary([b""] * 270, [0]).new_mask(3)
ts.fill_masks(matchers, mask)
print(*mask[:, 3], "torch" in sys.modules)
"""
    assert elsewhere(list(map(pickle.dumps, matchers)), code) == ["2", "4", "8", "False"]


def gone(vocab_of):
    """The pickle of a vocabulary that this process no longer has."""
    reference, data = (lambda vocab: (weakref.ref(vocab), pickle.dumps(vocab)))(vocab_of())
    assert reference() is None
    return data


def test_a_vocabulary_is_prepared_once_though_nothing_holds_it():
    data = gone(lambda: ts.Vocabulary([b"once", b"."], [1]))
    first = weakref.ref(pickle.loads(data))
    gc.collect(0)
    assert pickle.loads(data) is first()


def test_threads_agree_on_one_vocabulary():
    data = gone(lambda: ts.Vocabulary([b"%d" % n for n in range(20_000)], [0]))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(pickle.loads, [data] * 4))) == 1


def by_bytes(text):
    return list(text.encode())


def test_only_a_vocabulary_that_is_alike_in_every_way_is_reused():
    plain = ts.Vocabulary(TOKENS, [END])
    encoding = pickle.loads(gone(lambda: ts.Vocabulary(TOKENS, [END], encode=by_bytes)))
    assert (len(plain.encode("ab")), len(encoding.encode("ab"))) == (1, 2)
    data = pickle.dumps(plain)
    plain.drops_first_space = True
    assert not pickle.loads(data).drops_first_space


def test_an_index_needs_no_type_to_be_importable():
    @dataclass
    class Local:
        ok: bool

    matcher = ts.compile(ts.JsonSchema(Local, whitespace="compact"), VOCAB).matcher()
    assert elsewhere(matcher, "print(pickle.loads(data).forced_bytes().decode())") == ['{"ok":']


def test_an_index_does_not_keep_a_grammar_and_its_parser_alive():
    grammar = ts.Gbnf('root ::= "a" root?')
    reference, index = weakref.ref(grammar), ts.compile(grammar + "b", VOCAB)
    del grammar
    assert reference() is None
    assert again(index).matcher().advance_text("aab")


class Digits(ts.Regex):
    def __init__(self, count):
        super().__init__(f"[0-9]{{{count}}}")
        self.count = count


class Labelled(ts.Vocabulary):
    pass


def test_subclasses(tmp_path):
    restored = again(Digits(2))
    assert (restored, restored.count) == (Digits(2), 2)
    ts.compile(Digits(2), VOCAB).save(tmp_path / "saved")
    assert ts.Index.load(tmp_path / "saved", VOCAB).matcher().validate(list(b"123")) == 2
    assert type(pickle.loads(gone(lambda: Labelled(TOKENS, [END])))) is Labelled


class Letters(ts.Regex):
    __slots__ = ("__count", "unset")

    def __init__(self, count):
        super().__init__("a" * count)
        self.__count = count

    def count(self):
        return self.__count


def test_a_subclass_keeps_its_slots():
    assert again(Letters(2)).count() == 2


def test_a_vocabulary_keeps_its_attributes_and_lends_them_to_no_other():
    def labelled(label):
        vocab = Labelled(TOKENS, [END])
        vocab.label = label
        return vocab

    first, second = (gone(lambda label=label: labelled(label)) for label in "12")
    bare = gone(lambda: Labelled(TOKENS, [END]))
    assert [pickle.loads(data).label for data in (first, second)] == ["1", "2"]
    assert pickle.loads(first) is pickle.loads(first)
    assert not hasattr(pickle.loads(bare), "label")


def test_a_vocabulary_may_hold_its_own_index_and_is_never_set_back():
    vocab = vocabulary()
    vocab.index, vocab.label = ts.compile(ts.Regex("a"), vocab), "old"
    code = "vocab = pickle.loads(data); print(vocab.index.vocab is vocab)"
    assert elsewhere(vocab, code) == ["True"]
    data, vocab.label = pickle.dumps(vocab), "new"
    assert pickle.loads(data).label == "new"


def test_deep_compositions():
    constraint = ts.Regex("a")
    for _ in range(99):
        constraint = ("b" + constraint).repeat(0, 1)
    assert again(constraint).matches("b" * 99 + "a")


def test_newer_and_damaged_pickles():
    restore, (version, *data) = ts.compile(ts.Regex("a"), VOCAB).matcher().__reduce__()
    with pytest.raises(ts.StorageError, match="newer release"):
        restore(version + 1, *data)
    with pytest.raises(ts.StorageError, match="advance 2 is refused"):
        restore(version, *data[:-2], [b"a", b"a"], None)
    fields = vocabularies.fields_of(VOCAB) | {"identity": b"", "fingerprint": b""}
    for damaged in (fields, fields | {"table": fields["table"][:-9]}):
        with pytest.raises(ts.StorageError, match="vocabulary"):
            restore(version, "vocabulary", damaged)


def test_a_process_that_only_imported_the_package_can_store():
    code = """
index = ts.compile(ts.Regex("a") + "b", ts.Vocabulary([b"ab", b"."], [1]))
print(pickle.loads(pickle.dumps(index.matcher())).forced_bytes().decode(), "numpy" in sys.modules)
"""
    assert elsewhere(None, code) == ["ab", "False"]
