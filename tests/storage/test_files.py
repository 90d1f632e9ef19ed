"""Saving and loading: damage, other vocabularies and failed writes."""

import hashlib
import json
import os
import pickle
import re
import struct

import pytest
from storage_samples import END, GO, TOKENS, vocabulary

import tokensieve as ts

VOCAB = vocabulary()
INDEX = ts.compile(ts.Regex("a+") + "b", VOCAB)


@pytest.fixture
def path(tmp_path):
    INDEX.save(tmp_path / "saved")
    return tmp_path / "saved"


def rewrite(path, source=None, version=1):
    """Changes a file as the manual lays it out, with a checksum to match."""
    old = path.read_bytes()
    data = old[:8] + struct.pack("<I", version) + old[12:44] + (source or old[44:-32])
    path.write_bytes(data + hashlib.sha256(data).digest())


def node(kind, links=(), **fields):
    return {"kind": kind, "fields": fields, "links": dict(links)}


def test_a_loaded_index_saves_the_same_file(path):
    ts.Index.load(str(path), vocabulary()).save(str(again := path.with_name("again")))
    assert again.read_bytes() == path.read_bytes()


def test_any_damage_is_noticed(path):
    data = path.read_bytes()
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(len(data))]
    cut = [data[:length] for length in range(len(data))]
    for damaged in [*flipped, *cut, data + b"\n", data.replace(b"\n", b"\r\n"), pickle.dumps(1)]:
        path.write_bytes(damaged)
        with pytest.raises(ts.StorageError, match="damaged"):
            ts.Index.load(path, VOCAB)


def test_a_newer_version_asks_for_an_upgrade(path):
    rewrite(path, b"anything", version=1000)
    with pytest.raises(ts.StorageError, match=r"version 1000, from a newer release.*upgrade"):
        ts.Index.load(path, VOCAB)


@pytest.mark.parametrize(
    "change",
    [
        {"tokens": [*TOKENS[:-1], b"new"]},
        {"tokens": [TOKENS[1], TOKENS[0], *TOKENS[2:]]},
        {"tokens": [*TOKENS[:258], b"a", b'b":', b""]},
        {"eos_token_ids": [END, GO]},
        {"special_token_ids": []},
        {"size": 271},
    ],
)
def test_another_vocabulary_is_refused(path, change):
    same = {"tokens": TOKENS, "eos_token_ids": [END], "special_token_ids": [GO], "size": 270}
    ts.Index.load(path, ts.Vocabulary(**same))
    with pytest.raises(ts.VocabularyError, match="another vocabulary"):
        ts.Index.load(path, ts.Vocabulary(**same | change))


A = node("regex", pattern="a")


@pytest.mark.parametrize(
    "source",
    [
        b"\xff",
        b"[" * 100_000,
        b"1" * 5000,
        [],
        {"kind": 1},
        [node("os.system", command="true")],
        [node("é" * 5000)],
        [node("regex")],
        [node("regex", pattern="(")],
        [node("regex", pattern="\ud800")],
        [node("complement", {"part": 0})],
        [A, node("complement", {"part": -1})],
        [A, node("complement", {"part": [0]})],
        [node("complement", part="a")],
        [node("repeat", item="a", least=0, most=1, separator=None)],
        [A | {"subclass": ["os", {}]}],
        [A, *(node("sequence", {"parts": [at, at]}) for at in range(60))],
    ],
    ids=lambda source: ascii(source)[:40],
)
def test_a_good_checksum_does_not_vouch_for_the_source(path, source):
    rewrite(path, source if isinstance(source, bytes) else json.dumps(source).encode())
    with pytest.raises(ts.StorageError, match="does not hold a valid constraint") as caught:
        ts.Index.load(path, VOCAB)
    assert len(str(caught.value).encode()) < 1000


def test_a_shared_part_is_stored_once(path):
    part = ts.Choice(["unmistakable"])
    ts.compile((part + "a" | part + "b").repeat(1, 2, part), VOCAB).save(path)
    assert path.read_bytes().count(b"unmistakable") == 1


def test_resources_are_read_once(path):
    resources = {"urn:n": {"const": 1}}
    tool = {"name": "f", "parameters": {"properties": {"n": {"$ref": "urn:n"}}}}
    index = ts.compile(ts.Tools([tool], ("<{name}>", ";"), resources=resources), VOCAB)
    resources["urn:n"]["const"] = 2
    index.save(path)
    assert ts.Index.load(path, VOCAB).matcher().advance_text('<f>{"n": 1}')


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(path, monkeypatch, failure):
    def fail(_):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        ts.compile(ts.Regex("b"), VOCAB).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(path):
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    ts.compile(ts.Regex("new"), VOCAB).save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    assert ts.Index.load(path, VOCAB).matcher().forced_bytes() == b"new"


def test_bad_arguments(path):
    missing = path.parent / "no" / "such"
    with pytest.raises(FileNotFoundError, match=re.escape(str(missing))):
        INDEX.save(missing)
    with pytest.raises(FileNotFoundError):
        ts.Index.load(missing, VOCAB)
    with pytest.raises(IsADirectoryError):
        INDEX.save(path.parent)
    os.mkfifo(pipe := path.with_name("pipe"))
    with pytest.raises(ts.StorageError, match="pipe"):
        INDEX.save(pipe)
    with pytest.raises(TypeError, match="expected a Vocabulary"):
        ts.Index.load(path, "gpt2")
