"""Holes close within `max_tokens`, against enumeration and against `generate`."""

import math
import re
from collections import Counter

import pytest
from support.programs import everything, noisy, one_hole, ways

import tokensieve as ts
from tokensieve import lmql
from tokensieve.where import chars, contains, tokens

PATTERN = "a*bbb"
MODEL = noisy(["a", "b", "bb"], floor=0.3)
STUBBORN = ts.TableModel(["a", "b", "bb"], lambda _: [1, 1e-6, 1e-7, 1e-9])
DECODERS = [ts.argmax(), ts.sample(5, seed=0), ts.beam(2), ts.smc(20, seed=0)]


def limited(is_own, limit, decoder, model, prompt="", kind=None, **options):
    """One hole, under its own `max_tokens` or the run's."""
    kind = ts.Regex(PATTERN) if kind is None else kind
    hole = one_hole(prompt, kind, end="eos", max_tokens=limit if is_own else None, **options)
    return hole.run(model, decoder, max_tokens=2048 if is_own else limit)


def finished(limit):
    """Each text of the pattern that can end within `limit`, once for each spelling."""
    texts = (("".join(run), mass) for run, mass in ways(MODEL, limit - 1))
    return [(t, mass * MODEL.p(t)[None]) for t, mass in texts if re.fullmatch(PATTERN, t)]


@pytest.mark.parametrize("is_own", [False, True])
@pytest.mark.parametrize("limit", [3, 4, 7])
def test_argmax_closes_as_generate_does(is_own, limit):
    result = limited(is_own, limit, ts.argmax(), STUBBORN)
    expected = ts.generate(STUBBORN, "", ts.Regex(PATTERN), limit, jump_forward=False)
    assert (result.text, result.finish) == (expected.text, "closed_by_budget")
    assert limited(is_own, 99, ts.argmax(), MODEL, kind=ts.Regex("[ab]")).finish == "complete"


@pytest.mark.parametrize("is_own", [False, True])
@pytest.mark.parametrize("decoder", DECODERS, ids=str)
def test_no_branch_runs_out_of_tokens(decoder, is_own):
    model = ts.TableModel([*"[],1"], lambda _: [0, 1e-6, 1, 1, 1e-9] if _ else [1, 0, 0, 0, 0])
    result = limited(is_own, 9, decoder, model, kind=list[int])
    assert len(result.text) <= 8
    assert not (result.posterior and result.posterior.causes)


@pytest.mark.parametrize("is_own", [False, True])
def test_scores_and_weights_are_those_of_the_texts_that_fit(is_own):
    best = limited(is_own, 5, ts.beam(999), MODEL)
    found = {each.text: math.exp(each.logprob) for each in (best, *best.alternatives)}
    assert found == pytest.approx(dict(sorted(finished(5), key=lambda way: way[1])))

    sums = Counter()
    for text, mass in finished(5):
        sums[text] += mass
    posterior = limited(is_own, 5, ts.smc(4000, seed=0), MODEL).posterior
    assert posterior.probs == pytest.approx(
        {t: m / sums.total() for t, m in sums.items()}, abs=0.04
    )
    assert posterior.log_evidence == pytest.approx(math.log(sums.total()), abs=0.1)


@pytest.mark.parametrize("decoder", DECODERS, ids=str)
def test_a_healed_token_counts_as_one(decoder):
    model = noisy([" ", " yes", " no", *"yesno!"])
    result = limited(True, 2, decoder, model, "s ", ts.Choice(["yes", "no!"]))
    assert {each.value for each in (result, *result.alternatives)} == {"yes"}
    assert not (result.posterior and result.posterior.causes)


def test_a_budget_that_nothing_fits_is_reported_after_a_healed_token():
    model = noisy([" ", " a", "a", "b", "wide token"])
    with pytest.raises(ts.BudgetError):
        limited(True, 3, ts.argmax(), model, "b ")
    with pytest.raises(ts.NoValidOutput, match="the run's max_tokens"):
        limited(False, 3, ts.argmax(), model, "b ")
    with pytest.raises(ts.ConstraintError, match="in so few tokens"):
        one_hole("b ", where=[NESTED, contains("aa"), tokens(max=3)]).run(model)


@pytest.mark.parametrize("prompt", ["bbb", "bba"])
@pytest.mark.parametrize("decoder", DECODERS, ids=str)
def test_a_hole_closes_within_the_context(decoder, prompt):
    class Narrow(ts.TableModel):
        def _driver(self):
            driver = super()._driver()
            driver.room = lambda seq: 10 - len(seq)
            return driver

    # "ac" has the last "a" of a prompt healed, and the model writes it again.
    model = Narrow(["a", "b", "ac"], lambda _: [1, 1e-6, 1e-7, 1e-9])
    result = one_hole(prompt, ts.Regex(PATTERN), end="eos").run(model, decoder)
    assert re.fullmatch("a{0,3}bbb", result.value)
    assert not (result.posterior and result.posterior.causes)


def test_a_count_of_tokens_below_max_tokens_is_no_budget():
    result = limited(True, 99, ts.argmax(), STUBBORN, where=tokens(max=4))
    assert (result.text, result.finish) == ("aabbb", "complete")


def test_a_later_hole_gets_what_is_left():
    @ts.program
    async def two(p):
        return [await p.gen(ts.Regex(pattern), end="eos") for pattern in ("aa", PATTERN)]

    assert two().run(STUBBORN, max_tokens=8).value == ["aa", "aabbb"]


def test_free_text_is_cut_only_on_request():
    endless = ts.TableModel(["a"], lambda _: [1, 0])
    result = one_hole(max_tokens=4).run(endless)
    assert (result.text, result.finish) == ("aaa", "closed_by_budget")
    assert one_hole(where=tokens(max=3)).run(endless, max_tokens=3).finish == "complete"
    with pytest.raises(ts.NoValidOutput, match="the run's max_tokens"):
        one_hole().run(endless, max_tokens=4)


def test_a_budget_that_nothing_fits_is_reported():
    for limit in (0, 2):
        with pytest.raises(ts.BudgetError):
            limited(True, limit, ts.argmax(), MODEL)
    with pytest.raises(ts.NoValidOutput, match="the run's max_tokens"):
        limited(False, 2, ts.argmax(), MODEL)


@pytest.mark.parametrize("decoder", ["argmax(", "sample(seed=0, ", "beam(2, "])
def test_lmql_closes_within_max_len(decoder):
    source = f'{decoder}max_len=5) "[X]" where REGEX(X, "{PATTERN}")'
    assert re.fullmatch("a{0,2}bbb", lmql.run(source, model=STUBBORN).variables["X"])


NESTED = ts.Gbnf('root ::= "a" root "b" | "b" | "c" root')


@pytest.mark.parametrize("prompt", ["", "c"])
@pytest.mark.parametrize("limit", [{"max_tokens": 6}, {"where": [tokens(max=5)]}], ids=str)
def test_several_parts_and_a_count_of_tokens_leave_no_dead_end(limit, prompt):
    # Each part alone fits after "ccc", where together they do not.
    where = [NESTED, contains("ab") | contains("ac"), chars(max=9), *limit.get("where", ())]
    hole, model = (
        one_hole(prompt, **limit | {"where": where}),
        noisy(["a", "b", "c", "ca"], floor=1),
    )
    result = hole.run(model, ts.sample(150), seed=0)
    assert len(result.alternatives) == 149


def test_parts_with_no_text_within_their_count_are_refused():
    model = noisy(["a", "b", "c"])
    with pytest.raises(ts.ConstraintError, match="in so few tokens"):
        one_hole(where=[NESTED, contains("aa"), tokens(max=4)]).run(model)
    assert model.calls == 0
    assert set(everything(one_hole(where=[NESTED, contains("aa"), tokens(max=5)]), model)) == {
        "aabbb"
    }
