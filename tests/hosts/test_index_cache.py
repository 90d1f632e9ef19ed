"""`IndexCache`: sharing, its bound, threads and forks."""

import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import tokensieve as ts


def admits(index, text):
    matcher = index.matcher()
    return matcher.advance_text(text) and matcher.is_complete


def test_an_index_is_shared_only_by_equal_requests(byte_vocab):
    cache = ts.IndexCache(byte_vocab)
    first = cache.compile(ts.JsonSchema, "true", whitespace="compact", max_digits=5)
    assert cache.compile(ts.JsonSchema, "true", max_digits=5, whitespace="compact") is first
    assert not admits(first, "[1, 2]")
    assert admits(cache.compile(ts.JsonSchema, "true"), "[1, 2]")
    assert not admits(cache.compile(ts.Regex, "true"), "[1, 2]")
    assert len(cache) == 3
    cache.clear()
    assert len(cache) == 0


def test_options_that_are_data_count_by_their_content(byte_vocab):
    cache, schema, resources = (
        ts.IndexCache(byte_vocab),
        '{"$ref": "urn:a"}',
        {"urn:a": {"const": 1}},
    )
    first = cache.compile(ts.JsonSchema, schema, resources=resources)
    assert cache.compile(ts.JsonSchema, schema, resources={"urn:a": {"const": 1}}) is first
    resources["urn:a"]["const"] = 2
    assert admits(cache.compile(ts.JsonSchema, schema, resources=resources), "2")
    assert not admits(cache.compile(ts.Text, ".", excluding=["a"]), "a.")
    assert admits(cache.compile(ts.Text, ".", excluding='["a"]'), "a.")


def test_the_least_recently_used_are_dropped_and_go_on_working(byte_vocab):
    cache = ts.IndexCache(byte_vocab, max_bytes=200_000)
    hot, cold = cache.compile(ts.Regex, "hot"), cache.compile(ts.Regex, "cold")
    for number in range(1000):
        cache.compile(ts.Regex, f"x{number}")
        assert cache.compile(ts.Regex, "hot") is hot
    assert 2 < len(cache) < 200
    assert cache.compile(ts.Regex, "cold") is not cold
    assert admits(cold, "cold")


def test_an_index_that_grows_too_large_is_dropped_alone(byte_vocab, monkeypatch):
    monkeypatch.setattr("tokensieve._hosts.cache._SECONDS_BETWEEN_WEIGHINGS", 0)
    cache = ts.IndexCache(byte_vocab, max_bytes=1 << 20)
    small, growing = cache.compile(ts.Regex, "a"), cache.compile(ts.Regex, "[ab]*a[ab]{20}")
    assert len(cache) == 2
    matcher = growing.matcher()
    for letter in random.Random(0).choices(b"ab", k=10_000):
        matcher.allowed_tokens()
        assert matcher.advance(letter)
    assert cache.compile(ts.Regex, "a") is small
    assert len(cache) == 1


def test_a_cache_without_room_still_compiles(byte_vocab):
    cache = ts.IndexCache(byte_vocab, max_bytes=0)
    assert admits(cache.compile(ts.Regex, "a"), "a")
    assert len(cache) == 0


def test_bad_requests_leave_nothing_behind(byte_vocab):
    cache = ts.IndexCache(byte_vocab)
    for _ in range(2):
        with pytest.raises(ts.ConstraintError):
            cache.compile(ts.Regex, "(")
    with pytest.raises(TypeError, match="text, not dict"):
        cache.compile(ts.JsonSchema, {"type": "string"})
    with pytest.raises(TypeError, match="Vocabulary"):
        ts.IndexCache("gpt2")
    with pytest.raises(ValueError, match="negative"):
        ts.IndexCache(byte_vocab, -1)
    assert len(cache) == 0


class Slow:
    """Reads a regex, once it is let go."""

    def __init__(self):
        self.started, self.may_finish, self.calls = threading.Event(), threading.Event(), 0

    def __call__(self, source):
        self.calls += 1
        self.started.set()
        assert self.may_finish.wait(60)
        return ts.Regex(source)


@pytest.mark.parametrize("source", ["a+", "("])
def test_threads_share_one_compilation_which_delays_no_other(byte_vocab, source):
    cache, slow = ts.IndexCache(byte_vocab), Slow()
    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(cache.compile, slow, source) for _ in range(4)]
        slow.started.wait()
        assert admits(cache.compile(ts.Regex, "b"), "b")
        slow.may_finish.set()
    if source == "(":
        assert all(isinstance(job.exception(), ts.ConstraintError) for job in waiting)
    else:
        assert len({id(job.result()) for job in waiting}) == slow.calls == 1


def test_an_index_that_is_slow_to_weigh_delays_no_other_request(byte_vocab, monkeypatch):
    cache, slow = ts.IndexCache(byte_vocab), Slow()
    busy = SimpleNamespace(_memory=lambda: slow("") and 0)
    with ThreadPoolExecutor(1) as pool:
        with monkeypatch.context() as patch:
            patch.setattr(cache, "_index_of", lambda _: busy)
            job = pool.submit(cache.compile, ts.Regex, "a")
            slow.started.wait()
        monkeypatch.setattr("tokensieve._hosts.cache._SECONDS_BETWEEN_WEIGHINGS", 1e9)
        assert admits(cache.compile(ts.Regex, "b"), "b")
        slow.may_finish.set()
    assert job.result() is busy


def test_threads_get_the_masks_of_one_thread_while_entries_are_dropped(byte_vocab):
    def mask(cache, number):
        schema = f'{{"type": "integer", "multipleOf": {number % 50 + 2}, "maximum": 999}}'
        matcher = cache.compile(ts.JsonSchema, schema).matcher()
        matcher.advance_text(str(number % 97))
        return matcher.allowed_tokens().tolist()

    shared, alone = ts.IndexCache(byte_vocab, 100_000), ts.IndexCache(byte_vocab, 0)
    with ThreadPoolExecutor(8) as pool:
        masks = list(pool.map(lambda number: mask(shared, number), range(1000)))
    assert masks == [mask(alone, number) for number in range(1000)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_compilation_can_use_the_cache(byte_vocab):
    cache, slow = ts.IndexCache(byte_vocab), Slow()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(cache.compile, slow, "a+")
        slow.started.wait()
        child = os.fork()
        slow.may_finish.set()
        if child == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(30)
                indexes = cache.compile(slow, "a+"), cache.compile(ts.Regex, "a*")
                os._exit(0 if all(admits(index, "aa") for index in indexes) else 1)
            finally:
                os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert admits(cache.compile(ts.Regex, "b"), "b")
