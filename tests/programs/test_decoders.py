"""The decoders, against the enumeration of a branching program."""

import asyncio
import math
import random
from collections import Counter

import numpy as np
import pytest
from support.programs import everything, noisy, one_hole

import tokensieve as ts
from tokensieve.where import chars

TOKENS = ["a", "b", "ab", "x", "y", ";"]
MODEL = noisy(TOKENS, salt=3)


@ts.program
async def forked(p):
    first = await p.gen(where=ts.Choice(["a", "b", "ab"]), end="eos", name="first")
    p += ";"
    rest = []
    if first == "b":
        await p.observe("x")
        p.factor(-1.0)
    else:
        for _ in first:
            rest.append(await p.gen(where=ts.Choice(["x", "y"]), name="last"))
        p.require(rest != ["y", "y"])
    return first, rest


def enumeration(p):
    """Each way through `forked`: its text and its weight."""
    spellings = [("a", ["a"]), ("b", ["b"]), ("ab", ["ab"]), ("ab", ["a", "b"])]
    for first, tokens in spellings:
        weight = math.prod(p("".join(tokens[:at]))[t] for at, t in enumerate([*tokens, None]))
        if first == "b":
            yield "b;x", weight * p("b;")["x"] / math.e
            continue
        for rest in ["x", "y"] if first == "a" else ["xx", "xy", "yx"]:
            steps = (p(f"{first};{rest[:at]}")[token] for at, token in enumerate(rest))
            yield f"{first};{rest}", weight * math.prod(steps)


def totals(ways):
    sums = Counter()
    for text, weight in ways:
        sums[text] += weight
    return sums


def test_a_wide_beam_finds_the_optimum_that_argmax_misses():
    misses = 0
    for salt in range(20):
        model = noisy(TOKENS, salt)
        ways = sorted(enumeration(model.p), key=lambda way: way[1])
        assert everything(forked(), model) == pytest.approx(dict(ways))
        result = forked().run(model, ts.beam(8))
        assert (result.text, result.logprob) == (ways[-1][0], pytest.approx(math.log(ways[-1][1])))
        misses += forked().run(model, ts.argmax(backtrack=3)).text != result.text
    assert misses >= 5


@pytest.mark.parametrize("resample", ["systematic", "multinomial"])
@pytest.mark.parametrize("has_potential", [False, True])
def test_smc_matches_the_enumerated_posterior(resample, has_potential):
    def halves(text):
        return text.count("x") * math.log(0.5) * has_potential

    # With probabilities nearer zero, a few heavy particles would need a far larger run.
    model = noisy(TOKENS, salt=3, floor=0.4)
    potentials = [
        ts.potential(halves, lambda text: -0.3 * text.count("a"), at="token")
    ] * has_potential
    exact = totals((text, w * math.exp(halves(text))) for text, w in enumeration(model.p))
    decoder = ts.smc(10_000, potentials, ess=0.9, resample=resample)
    result = forked().run(model, decoder, seed=1)
    assert any(round["parents"] for round in result.posterior.trace["rounds"])
    assert result.posterior.probs == pytest.approx(
        {text: weight / exact.total() for text, weight in exact.items()}, abs=0.03
    )
    assert result.posterior.log_evidence == pytest.approx(math.log(exact.total()), abs=0.05)
    assert result.text == result.posterior.best
    assert (result.usage.potential_calls > 0) == has_potential


def test_smc_with_a_check_is_unbiased_with_few_particles():
    model = noisy(["a", "b"], salt=1)
    no_pair = ts.check(lambda text, done: False if text in ("aa", "bb") else done or None)
    p = model.p
    exact = p("")["a"] * p("a")["b"] + p("")["b"] * p("b")["a"]
    runs = (one_hole(where=chars(2, 2) & no_pair).run(model, ts.smc(3), seed=s) for s in range(500))
    estimates = np.array([math.exp(run.posterior.log_evidence) for run in runs])
    assert abs(estimates.mean() - exact) < 4 * estimates.std() / len(estimates) ** 0.5


def test_samples_follow_the_local_distribution():
    model = ts.TableModel(["a", "b", "c"], lambda _: [0.5, 0.3, 0.1, 0.1])
    hole = one_hole(where=ts.Regex("[ab]?"))

    def shares(decoder):
        result = hole.run(model, decoder, seed=0)
        counts = Counter(each.value for each in (result, *result.alternatives))
        return {text: count / counts.total() for text, count in counts.items()}

    assert shares(ts.sample(2000)) == pytest.approx({"a": 0.5, "b": 0.3, "": 0.2}, abs=0.04)
    cold = {"a": 25 / 36, "b": 9 / 36, "": 2 / 36}
    assert shares(ts.sample(2000, temperature=0.5)) == pytest.approx(cold, abs=0.04)
    assert set(shares(ts.sample(100, top_k=2))) == {"a", "b"}
    assert shares(ts.sample(50, top_p=0.4)) == {"a": 1}
    assert shares(ts.sample(50)) == shares(ts.sample(50))


@pytest.mark.parametrize(
    "decoder", [ts.beam(50), ts.beam(2), ts.smc(200, seed=0), ts.sample(200, seed=0)], ids=str
)
@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_runs_once_for_each_history(decoder, is_async):
    calls = []

    def note(*history):
        calls.append(history)
        return [history]

    async def note_later(*history):
        await asyncio.sleep(0)
        return note(*history)

    @ts.program
    async def noting(p, history):
        notes = await p.call(note_later if is_async else note)
        for _ in range(2):
            history.append(await p.gen(where=ts.Choice(["a", "b", "ab"])))
            p += ";"
            notes += await p.call(note_later if is_async else note, *history)
        return history, notes

    given = []
    best = noting(given).run(MODEL, decoder)
    assert len(calls) == len(set(calls))
    assert len(calls) == 13 or decoder == ts.beam(2) or len(calls) > 9
    for result in (best, *best.alternatives):
        (first, second), notes = result.value
        assert notes == [(), (first,), (first, second)]
        assert result.text == f"{first};{second};"
    assert given == []


def test_single_paths_never_replay_and_pruned_coroutines_are_closed():
    log = Counter()

    @ts.program
    async def counted(p):
        log["entered"] += 1
        try:
            for _ in range(3):
                await p.gen(where=ts.Choice(["x", "y"]))
        finally:
            log["left"] += 1

    counted().run(MODEL, ts.sample(), seed=0)
    assert log == {"entered": 1, "left": 1}
    counted().run(MODEL, ts.beam(3))
    assert log["entered"] == log["left"] > 2


def test_a_check_sees_the_variables_of_its_own_branch():
    @ts.program
    async def distinct(p):
        seen = []
        for _ in range(2):
            is_new = ts.check(lambda text, done: text not in seen if done else None)
            seen.append(await p.gen(where=ts.Choice(["a", "b", "ab"]) & is_new))
            p += ";"

    words = ["a", "b", "ab"]
    expected = {f"{one};{other};" for one in words for other in words if one != other}
    assert set(everything(distinct(), MODEL)) == expected


@pytest.mark.parametrize("what", ["text", "request", "tool", "factor"])
def test_divergence_is_a_replay_error(what):
    rng = random.Random(0)

    @ts.program
    async def unsteady(p):
        noise = rng.random()
        p += str(noise) * (what == "text")
        p.factor(-noise * (what == "factor"))
        await p.call(abs, noise * (what == "tool"))
        await p.gen(where=ts.Choice(["x", "y"]), name=str(noise) * (what == "request"))

    with pytest.raises(ts.ReplayError, match=r"p\.call"):
        unsteady().run(MODEL, ts.beam(2))


def test_backtracking_crosses_holes():
    @ts.program
    async def picky(p):
        picks = [await p.gen(where=ts.Choice(["x", "y"]), name="pick") for _ in range(2)]
        p.require(picks == ["y", "y"])
        return picks

    model = ts.TableModel(["x", "y"], lambda _: [0.7, 0.2, 0.1])
    result = picky().run(model, ts.argmax(backtrack=3))
    assert result.value == ["y", "y"]
    assert result.usage.discarded_tokens > 0
    assert picky().run(model, ts.sample(backtrack=3), seed=0).value == ["y", "y"]
    with pytest.raises(ts.NoValidOutput, match="require failed after 'yx'"):
        picky().run(model, ts.argmax(backtrack=2))


@pytest.mark.parametrize("decoder", [ts.argmax(), ts.sample(2), ts.beam(2), ts.smc(2)], ids=str)
def test_total_failure_names_the_hole_the_constraint_and_the_text(decoder):
    model = ts.TableModel(["a", "b"], lambda _: [1, 0, 0])
    with pytest.raises(ts.NoValidOutput, match=r"'word'.*Regex\('aab'\).*after 'aa'"):
        one_hole(where=ts.Regex("aab"), name="word").run(model, decoder)
    with pytest.raises(ts.NoValidOutput, match=r"after 'aaaaa'.*max_tokens"):
        one_hole().run(model, decoder, max_tokens=5)


def test_beam_options():
    model = ts.TableModel(["a"], lambda text: [0.4, 0.6] if not text else [0.99, 0.01])
    hole = one_hole(where=chars(max=6))
    assert hole.run(model, ts.beam(2)).value == ""
    assert hole.run(model, ts.beam(2, alpha=1)).value == "aaaaaa"
    drawn = {forked().run(MODEL, ts.beam(1, temperature=1), seed=s).text for s in (0, 1, 2, 4, 5)}
    assert len(drawn) > 1


def test_per_hole_keeps_a_branch_that_is_ahead():
    @ts.program
    async def two(p):
        first = await p.gen(where=ts.Choice(["b", "aaaa"]))
        await p.gen(where=ts.Choice(["xx"]))
        return first

    def table(text):
        return {"": [6, 4, 0, 0], "aaaa": [0, 0, 1, 99]}.get(
            text, [text[0:1] == "a", 0, text[0:1] != "a" or len(text) > 4, 0]
        )

    model = ts.TableModel(["a", "b", "x"], table)
    assert two().run(model, ts.beam(1)).value == "aaaa"
    assert two().run(model, ts.beam(2, per_hole=True)).value == "b"


def test_a_positive_factor_keeps_the_search_going():
    @ts.program
    async def generous(p):
        p.factor(1.0)
        text = await p.gen(where=chars(max=2))
        p.factor(9.0 * (text == "aa"))

    model = ts.TableModel(["a"], lambda _: [0.1, 0.9])
    assert generous().run(model, ts.beam(1)).text == "aa"


def test_a_step_takes_one_pass_over_distinct_prefixes():
    model = noisy(["x", "y"])
    result = one_hole(where=chars(3, 3)).run(model, ts.smc(100), seed=0)
    assert (result.usage.passes, model.calls) == (3, 3)
    assert model.rows <= 1 + 2 + 4


@pytest.mark.parametrize(
    "make",
    [
        lambda: ts.beam(0),
        lambda: ts.beam(2, alpha=math.nan),
        lambda: ts.sample(0),
        lambda: ts.sample(temperature=-1),
        lambda: ts.argmax(backtrack=-1),
        lambda: ts.smc(0),
    ],
)
def test_bad_decoders_are_refused(make):
    with pytest.raises(ValueError, match="must be"):
        make()
