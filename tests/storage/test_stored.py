"""What each format version has written still opens, and means the same."""

import pickle
import pickletools

import pytest
import storage_samples as samples
from storage_samples import AB, CONSTRAINTS, END, GO, HERE

import tokensieve as ts
from tokensieve._storage import nodes
from tokensieve._storage.version import VERSION

VOCAB = samples.vocabulary()


def stored(pattern):
    paths = sorted(HERE.glob(f"v*/{pattern}"))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def accepts(index, text):
    matcher = index.matcher()
    return matcher.advance_text(text) and matcher.is_complete


def test_the_samples_cover_every_kind_of_constraint():
    def subclasses(kind):
        return {sub for child in kind.__subclasses__() for sub in (child, *subclasses(child))}

    ours = {kind for kind in subclasses(ts.Constraint) if kind.__module__.startswith("tokensieve")}
    bases = {kind for kind in ours if kind.__name__.startswith("_") and kind.__subclasses__()}
    assert ours - bases == set(nodes.KINDS.values())
    used = {node["kind"] for c, _, _ in CONSTRAINTS.values() for node in nodes.to_pickle(c)}
    assert used == set(nodes.KINDS)
    assert {path.stem for path in HERE.glob(f"v{VERSION}/*.index")} == set(CONSTRAINTS)


@stored("*.index")
def test_indexes(path):
    constraint, good, bad = CONSTRAINTS[path.stem]
    index = ts.Index.load(path, VOCAB)
    assert index.vocab is VOCAB
    assert accepts(index, good)
    assert not accepts(index, bad)
    loaded, fresh = index.matcher(), ts.compile(constraint, VOCAB).matcher()
    for token in [*good.encode(), END]:
        assert loaded.allowed_tokens().tolist() == fresh.allowed_tokens().tolist()
        assert loaded.advance(token)
        assert fresh.advance(token)


@stored("token.index")
def test_special_tokens(path):
    assert ts.Index.load(path, VOCAB).matcher().validate([GO, GO, GO]) == 2


@stored("*.index")
def test_constraints(path):
    constraint, good, _ = CONSTRAINTS[path.stem]
    restored = pickle.loads(path.with_suffix(".pickle").read_bytes())
    assert restored.parse(good) == constraint.parse(good)
    if path == HERE / "v1/one_tool.index":
        # The name of its format has since come to mean more.
        constraint = constraint._with(format=restored._fields["format"], property_order="schema")
    assert restored == constraint
    assert hash(restored) == hash(constraint)
    assert repr(restored) == repr(constraint)


@stored("matchers.pickle")
def test_matchers(path):
    index, free, tight, finished = pickle.loads(path.read_bytes()).values()
    assert accepts(index, "ababc")
    assert (index.vocab.size, index.vocab.is_text(GO)) == (270, False)

    assert free.allowed_tokens().tolist() == [ord("b")]
    free.rollback(3)
    assert free.allowed_tokens().tolist() == [ord(" "), ord("a"), AB]

    assert tight.closed_by_budget
    assert tight.allowed_tokens().tolist() == [END]
    tight.rollback(2)
    assert not tight.closed_by_budget

    assert finished.is_finished
    finished.rollback(1)
    assert (finished.is_finished, finished.is_complete) == (False, True)


@stored("vocabularies.pickle")
def test_vocabularies(path):
    vocabularies = pickle.loads(path.read_bytes())
    assert len(vocabularies) == 3
    for name, vocab in vocabularies.items():
        text = " abc" if name == "sentencepiece" else "abc"
        assert vocab.encode(text) != vocab._spellings.spell(text.encode())
        assert list(map(vocab.token_bytes, vocab.encode(text)))[-2:] == [b"a", b"bc"]
        assert vocab.drops_first_space == (name == "sentencepiece")


def test_pickles_name_one_entry_point():
    everything = [CONSTRAINTS, samples.matchers(), samples.vocabularies()]
    operations = pickletools.genops(pickle.dumps(everything, protocol=3))
    assert {name for operation, name, _ in operations if operation.name == "GLOBAL"} == {
        "tokensieve._storage restore",
        "storage_samples Point",
        "storage_samples add",
    }
