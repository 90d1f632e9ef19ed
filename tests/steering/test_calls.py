"""How the model and users' functions are called: how often, when, and what if they fail."""

import asyncio
import math
import random
import re
import threading
import time
from typing import Literal

import numpy as np
import pytest
from support.steering import (
    GAMMA_HALVED,
    GRAMMAR,
    assert_converges,
    halve_each_b,
    in_language,
    misleading,
    toy,
)

import tokensieve as ts


def steer(*potentials, **options):
    options = {"particles": 200, "seed": 0} | options
    return ts.steer(toy(), "", GRAMMAR, potentials=potentials, **options)


def recording(log, answer=True):
    return lambda text: log.append(text) or answer


def test_identical_particles_share_rows_and_calls_but_not_draws():
    model, finished, begun = toy(), [], []
    watch = ts.potential(recording(finished), recording(begun), at="token")
    run = ts.steer(model, "", GRAMMAR, potentials=[watch], particles=500, seed=0)
    # The passes: the start; a, b, ab; a·b with a·a and the token that it forces.
    assert (model.calls, model.rows) == (run.usage.passes, run.usage.rows) == (3, 7)
    assert sorted(finished) == ["aaa", "ab", "b"]
    assert sorted(begun) == ["a", "aa", "aaa", "ab", "b"]
    assert run.usage.potential_calls == 8
    assert run.ess > 300


def test_a_run_of_forced_tokens_takes_one_pass_and_still_counts():
    model = toy()
    run = ts.steer(model, "", ts.Regex("a{40}"), max_tokens=41)
    assert (model.calls, run.usage.forced_tokens) == (1, 8 * 41)
    assert run.log_evidence == pytest.approx(40 * math.log(0.5) + math.log(0.2))


def test_fast_forward_keeps_one_spelling():
    exact = ts.steer(toy(), "", ts.Regex("abab"), particles=2000, seed=0)
    assert exact.log_evidence == pytest.approx(math.log(0.2**2 * 0.2), abs=0.05)
    jumped = ts.steer(toy(), "", ts.Regex("abab"), fast_forward=True)
    assert {particle.tokens for particle in jumped.particles} == {(2, 2, 3)}
    assert (jumped.log_evidence, jumped.usage.passes) == (pytest.approx(math.log(0.1**2 * 0.2)), 1)


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        ("end", []),
        ("token", ["a;b", "a;b;c;d", "a;b;c;de"]),
        (2, ["a;b;c;d"]),
        (";", ["a;", "a;b;c;"]),
        (ts.Regex("[bc]"), ["a;b", "a;b;c"]),
        (re.compile("B", re.IGNORECASE), ["a;b"]),
        (lambda text: text.endswith("e"), ["a;b;c;de"]),
    ],
)
def test_prefixes_are_scored_at_their_boundaries(at, expected):
    seen, model = [], ts.TableModel(["a;b", ";c;d", "e"], lambda _: [1, 1, 1, 1])
    watch = ts.potential(lambda _: -1.0, recording(seen, -5.0), at=at)
    run = ts.steer(model, "", ts.Regex("a;b;c;de"), potentials=[watch], particles=2)
    assert seen == expected
    assert run.log_evidence == pytest.approx(4 * math.log(0.25) - 1)


def test_sync_extends_each_particle_to_its_next_boundary():
    words = ts.potential(lambda _: True, lambda _: True, at="b")
    run = ts.steer(toy(), "", ts.Regex("(a{1,4}b){2}"), potentials=[words], sync=True, seed=0)
    first, second, last = (each["added"] for each in run.trace["rounds"])
    assert all(re.fullmatch("a+b", added) for added in first + second)
    assert set(last) == {""}


def test_dead_particles_are_not_scored():
    finished = []
    run = steer(ts.potential(recording(finished), lambda text: text[0] == "b", at="token"))
    assert finished == list(run.probs) == ["b"]


def test_sync_async_and_batched_functions_agree_whatever_order_calls_finish_in():
    def jittery(function):
        async def call(*arguments):
            await asyncio.sleep(random.random() / 500)
            return function(*arguments)

        return call

    def batched(function):
        return lambda texts: np.array(list(map(function, texts)))

    def arguments(wrap, wrap_check=lambda f: f, **options):
        scores = ts.potential(wrap(halve_each_b), wrap(misleading), at="token", **options)
        potentials = [scores, ts.check(wrap_check(in_language), name="check")]
        return {"potentials": potentials, "particles": 20, "ess": 1, "seed": 3}

    expected = ts.steer(toy(), "", **arguments(lambda f: f))
    for run in [
        ts.steer(toy(), "", **arguments(jittery, jittery)),
        ts.steer(toy(), "", **arguments(lambda f: lambda text: jittery(f)(text))),
        ts.steer(toy(), "", **arguments(batched, batched=True)),
        ts.steer(toy(), "", **arguments(lambda f: jittery(batched(f)), batched=True)),
        ts.steer(toy(), "", **arguments(lambda f: f, concurrency=4)),
        asyncio.run(ts.asteer(toy(), "", **arguments(jittery, jittery))),
        in_a_notebook(lambda f: f(toy(), "", **arguments(jittery, jittery))),
    ]:
        assert (run.particles, run.usage) == (expected.particles, expected.usage)


def sixteen_texts(potential):
    model = ts.TableModel(list("abcdefghijklmnop"), lambda _: [1] * 17)
    return ts.steer(model, "", ts.Regex("[a-p]"), potentials=[potential], particles=300, seed=0)


def test_async_calls_overlap_up_to_their_bound():
    running, counts = set(), []

    async def slow(text):
        running.add(text)
        await asyncio.sleep(0.01)
        counts.append(len(running))
        running.remove(text)
        return True

    sixteen_texts(ts.potential(slow, concurrency=5))
    assert (len(counts), max(counts)) == (16, 5)


def blocking(run):
    return run(ts.steer)


def awaiting(run):
    return asyncio.run(run(ts.asteer))


def in_a_notebook(run):
    async def cell():
        result = run(ts.steer)
        await asyncio.sleep(0)
        return result

    return asyncio.run(cell())


class SlowModel:
    """A model of the user's own, which `asteer` runs on another thread."""

    def __init__(self):
        self.logprobs, self.vocab = (model := toy()).logprobs, model.vocab


@pytest.mark.parametrize("way", [blocking, awaiting, in_a_notebook])
@pytest.mark.parametrize("kind", ["plain", "both", "async", "check", "async check", "dense"])
def test_a_function_runs_on_the_callers_thread_once_for_each_input(way, kind):
    calls = []

    def plain(*given):
        calls.append((threading.current_thread(), given))
        time.sleep(0.025)
        return None if given[1:] == (False,) else given[0] == "b"

    async def later(*given):
        await asyncio.sleep(0)
        return plain(*given)

    class Dense:
        def next_scores(self, seqs):
            calls.extend((threading.current_thread(), seq.tokens) for seq in seqs)
            return np.zeros((len(seqs), 4))

    potential = {
        "plain": plain,
        "both": ts.potential(plain, plain, at="token"),
        "async": later,
        "check": ts.check(plain),
        "async check": ts.check(later),
        "dense": Dense(),
    }[kind]
    way(lambda f: f(SlowModel(), "", GRAMMAR, potentials=[potential], particles=50, seed=0))
    assert {thread for thread, _ in calls} == {threading.current_thread()}
    assert len(calls) == len(set(calls)) > 2


def test_concurrency_asks_for_threads():
    meeting = threading.Barrier(4, timeout=60)
    run = sixteen_texts(ts.potential(lambda _: meeting.wait() >= 0, concurrency=4))
    assert len(run.probs) == 16


def test_async_potentials_meet_the_same_loop_in_each_run():
    loops = set()

    async def score(_):
        loops.add(asyncio.get_running_loop())
        return True

    steer(score)
    in_a_notebook(lambda _: steer(score))
    assert len(loops) == 1


@pytest.mark.parametrize("way", [blocking, awaiting, in_a_notebook])
@pytest.mark.parametrize("is_async", [False, True])
def test_no_on_error_excuses_ctrl_c(way, is_async):
    def interrupted(_):
        raise KeyboardInterrupt

    async def later(text):
        return interrupted(text)

    potential = ts.potential(later if is_async else interrupted, on_error="reject")
    with pytest.raises(KeyboardInterrupt):
        way(lambda f: f(toy(), "", GRAMMAR, potentials=[potential], seed=0))
    assert len(steer(ts.potential(halve_each_b, concurrency=2)).probs) == 3


def test_asteer_can_be_cancelled_between_calls():
    calls = []

    async def main():
        task = asyncio.current_task()
        cancelling = ts.potential(lambda text: calls.append(text) or task.cancel())
        await ts.asteer(toy(), "", GRAMMAR, potentials=[cancelling], particles=50, seed=0)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert len(calls) == 1


def test_an_async_potential_may_steer():
    async def inner(_):
        return True

    async def outer(text):
        return text in steer(inner).probs

    assert len(steer(outer).probs) == 3


@pytest.fixture(params=["sync", "async"])
def hanging(request):
    """Wraps a function so that it does not return for texts that start with "a"."""
    over = threading.Event()

    def wrap(function):
        async def later(text):
            await asyncio.sleep(60 * text.startswith("a"))
            return function(text)

        def blocked(text):
            over.wait(60 * text.startswith("a"))
            return function(text)

        return later if request.param == "async" else blocked

    yield wrap
    over.set()


def test_a_late_prefix_keeps_the_target(hanging):
    slow = ts.potential(halve_each_b, hanging(misleading), at="token", timeout=0.3)
    run = assert_converges(GAMMA_HALVED, toy(), GRAMMAR, potentials=[slow])
    assert (run.usage.potential_timeouts, run.usage.potential_errors) == (4, 0)


def test_a_late_completion_is_an_error(hanging):
    with pytest.raises(ts.PotentialError, match=r"took over 0\.3 s on 'ab'"):
        steer(ts.potential(hanging(halve_each_b), timeout=0.3))
    run = steer(ts.potential(hanging(halve_each_b), timeout=0.3, on_error="reject"))
    assert (list(run.probs), run.usage.potential_errors) == (["b"], 2)


@pytest.mark.parametrize("concurrency", [None, 2])
@pytest.mark.parametrize("error", [KeyError("gone"), TimeoutError(), StopIteration()])
def test_an_exception_names_the_text_or_is_counted(error, concurrency):
    def fragile(text):
        if text == "ab":
            raise error
        return True

    with pytest.raises(ts.PotentialError, match=r"fragile raised .* on 'ab'") as caught:
        steer(ts.potential(fragile, concurrency=concurrency))
    assert caught.value.text == "ab"
    assert caught.value.__cause__ is not None
    run = steer(ts.potential(fragile, on_error="reject", concurrency=concurrency))
    assert (set(run.probs), run.usage.potential_errors) == ({"aaa", "b"}, 1)


@pytest.mark.parametrize("answer", [math.nan, math.inf, None, "1", [0.0], re.match("", "")])
def test_what_is_no_score_always_raises(answer):
    with pytest.raises(ts.PotentialError, match="must return True, False or a log-score"):
        steer(ts.potential(lambda _: answer, on_error="reject"))


@pytest.mark.parametrize("answer", [True, [], [0.0] * 9])
def test_a_batch_needs_a_score_for_each_text(answer):
    with pytest.raises(ts.PotentialError, match="a score for each"):
        steer(ts.potential(lambda _: answer, batched=True))


@pytest.mark.parametrize("row", [[0, 0], [0, 0, 0, math.nan], [0, math.inf, 0, 0]])
def test_dense_scores_are_checked(row):
    dense = type("Dense", (), {"next_scores": lambda _, seqs: [row] * len(seqs)})()
    with pytest.raises(ts.PotentialError, match="Dense gave"):
        steer(dense)


def test_a_potential_can_be_called_directly_and_subclassed():
    class NoLoneB(ts.Potential):
        def complete(self, text):
            return np.bool_(text != "b")

    product = ts.potential(halve_each_b, misleading) ** 2 * NoLoneB()
    assert product.complete("ab") == pytest.approx(2 * math.log(0.5))
    assert (product.complete("b"), product.prefix("b")) == (-math.inf, pytest.approx(0.6))
    assert repr(product) == "<Potential halve_each_b ** 2 * NoLoneB>"
    assert set(steer(NoLoneB()).probs) == {"aaa", "ab"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "beam"}, "method must be"),
        ({"particles": 0}, "particles must be"),
        ({"ess": 4}, "ess is a share"),
        ({"resample": "best"}, "resample must be"),
        ({"temperature": 0}, "above 0"),
        ({"top_k": 2}, "would bias"),
        ({"top_p": 0.9, "method": "rerank"}, "would bias"),
        ({"method": "local", "potentials": [halve_each_b]}, "cannot apply the potential halve"),
        ({"method": "rerank", "proposal": toy()}, "cannot correct"),
        ({"proposal": ts.TableModel(["a", "b", "c"], lambda _: [1] * 4)}, "the model's tokens"),
        ({"max_tokens": 0}, "counts the end token"),
        ({"potentials": "no b"}, "expected a potential"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises((ValueError, TypeError, ts.Error), match=message):
        ts.steer(toy(), "", GRAMMAR, **options)


@pytest.mark.parametrize(
    "options",
    [{"at": 0}, {"at": "("}, {"at": 1.5}, {"timeout": 0}, {"on_error": "skip"}, {"concurrency": 0}],
)
def test_bad_potentials_are_refused(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        ts.potential(halve_each_b, **options)


@pytest.mark.parametrize("power", [0, -1, math.nan, math.inf])
def test_a_power_must_be_positive(power):
    with pytest.raises(ValueError, match="positive"):
        ts.potential(halve_each_b) ** power


def test_local_decoding_takes_top_k_and_closes_within_its_budget():
    assert steer(method="local", top_k=1).probs == {"aaa": 1}
    run = ts.steer(toy(), "", ts.Regex("a*b"), method="local", max_tokens=4, particles=99, seed=0)
    assert {particle.finish for particle in run.particles} == {"complete", "closed_by_budget"}


def test_one_bad_text_does_not_take_its_batch_with_it():
    def fragile(texts):
        return [1 / (text != "c") > 0 for text in texts]

    run = sixteen_texts(ts.potential(fragile, batched=True, on_error="reject"))
    assert (set(run.probs), run.usage.potential_errors) == (set("abdefghijklmnop"), 1)


def test_a_late_call_keeps_its_place():
    running, counts = [], []

    def score(text):
        running.append(text)
        counts.append(len(running))
        time.sleep(0.6 * (text == "a"))
        running.remove(text)
        return True

    run = steer(ts.potential(score, score, at="token", timeout=0.3, concurrency=1))
    assert (max(counts), run.usage.potential_timeouts, len(run.probs)) == (1, 1, 3)


def test_a_call_that_never_returns_does_not_hang_the_run(monkeypatch):
    monkeypatch.setattr("tokensieve._steering.concurrency._STUCK_SECONDS", 0)
    over, begun = threading.Event(), []

    def stuck(text):
        begun.append(text)
        return over.wait(60)

    run = steer(ts.potential(stuck, timeout=0.02, concurrency=1, on_error="reject"))
    over.set()
    assert (len(begun), run.usage.potential_timeouts) == (1, 3)
    assert any("still busy" in cause for cause in run.causes)


@pytest.mark.parametrize("kind", [ts.potential, ts.check])
def test_a_cause_of_death_names_the_exception(kind):
    def broken(text, *_):
        raise NameError(f"no helper for {text}")

    run = steer(kind(broken, on_error="reject"), method="is")
    (cause,) = run.causes
    assert "broken raised NameError (first: 'no helper for " in cause


@pytest.mark.parametrize("source", [{"type": "integer"}, int, Literal[1, 11], list[int]])
def test_dicts_and_types_among_the_potentials_are_constraints(source):
    model = ts.TableModel("1a[]", lambda _: [1] * 5)
    expected = ts.steer(model, "", source, max_tokens=4, particles=50, seed=0)
    assert expected.probs
    for potentials in ([source], source):
        run = ts.steer(model, "", potentials=potentials, max_tokens=4, particles=50, seed=0)
        assert run.particles == expected.particles


def test_a_bare_schema_has_no_junk_keys():
    model = ts.TableModel(["{", '"a":1', '"b":1', "}"], lambda _: [1] * 5)
    schema = {"type": "object", "properties": {"a": {"const": 1}}}
    closed, opened = (
        set(ts.steer(model, "", source, max_tokens=4, particles=200, seed=0).probs)
        for source in (schema, ts.JsonSchema(schema))
    )
    assert (closed, opened - closed) == ({"{}", '{"a":1}'}, {'{"b":1}'})


ANSWER = ts.Choice(["a", "b"])


@pytest.mark.parametrize(
    ("constraint", "text", "tokens", "evidence"),
    [
        (ANSWER + ts.Token("<end>"), "a<end>", 2, 0.7 * 0.2),
        (ANSWER + ts.Token(3), "a<end>", 2, 0.7 * 0.2),
        (ANSWER + "<end>", "a<end>", 2, 0.7 * 0.2),
        (ANSWER + ts.Token("<end>").repeat(0, 1), "a", 2, 0.7 * 0.2),
        (ANSWER + ts.Token("<end>") + ANSWER, "a<end>a", 4, (0.7 * 0.2) ** 2),
    ],
    ids=repr,
)
@pytest.mark.parametrize("spare", [0, 5])
def test_an_end_token_is_written_where_the_text_needs_it(constraint, text, tokens, evidence, spare):
    finished = set()
    check = ts.check(lambda text, done: finished.add(text) or True if done else None)
    options = {"max_tokens": tokens + spare, "particles": 200, "seed": 0}
    run = ts.steer(toy(), "", constraint, potentials=[check], **options)
    assert run.best == ts.generate(toy(), "", constraint).text == text
    assert finished == set(run.probs)
    assert run.log_evidence == pytest.approx(math.log(evidence))
