"""`stop=` in `generate`, `stream` and `steer`, against enumeration."""

import asyncio
import re
from collections import Counter

import pytest
from support.programs import noisy, talker, ways
from support.steering import assert_converges

import tokensieve as ts

MODEL = noisy(["a", "b", ".", "b.", ". a", " "], floor=0.3)
CASES = [(None, "."), ("[ab]+", ". "), ("a\\.?b", [".", " "]), ("[ab. ]{2,}", ts.Regex("\\.+ "))]


def enumeration(pattern, stop, limit):
    """Each value's probability: that of ending after it, or of first reaching a stop after it."""
    stops = stop if isinstance(stop, list) else [stop]
    ends = re.compile("|".join(getattr(each, "pattern", None) or re.escape(each) for each in stops))

    def cut(text):
        spans = ((start, end) for end in range(len(text) + 1) for start in range(end))
        found = (text[:start] for start, end in spans if ends.fullmatch(text[start:end]))
        return next((value for value in found if re.fullmatch(pattern or ".*", value)), None)

    gamma = Counter()
    for run, mass in ways(MODEL, limit):
        if (value := cut(text := "".join(run))) is None:
            if len(run) < limit and re.fullmatch(pattern or ".*", text):
                gamma[text] += mass * MODEL.p(text)[None]
        elif cut("".join(run[:-1])) is None:
            gamma[value] += mass
    return gamma


@pytest.mark.parametrize(("pattern", "stop"), CASES, ids=str)
def test_steering_reaches_the_posterior_over_values(pattern, stop):
    gamma, constraint = enumeration(pattern, stop, 4), pattern and ts.Regex(pattern)
    assert_converges(gamma, MODEL, constraint, stop=stop, max_tokens=4)


def test_sample_rank_stops_too():
    gamma = enumeration(None, ".", 3)
    assert_converges(gamma, MODEL, None, stop=".", max_tokens=3, method="rerank")


@pytest.mark.parametrize(("pattern", "stop"), CASES, ids=str)
def test_generate_writes_what_local_steering_does(pattern, stop):
    given = {"constraint": pattern and ts.Regex(pattern), "stop": stop, "max_tokens": 4, "seed": 0}
    results = ts.generate_many(MODEL, [""] * 1000, temperature=1, jump_forward=False, **given)
    local = asyncio.run(ts.asteer(MODEL, "", method="local", particles=4000, **given))
    counts = Counter(result.text for result in results)
    assert not local.causes
    assert counts.keys() <= enumeration(pattern, stop, 4).keys()
    assert max(abs(counts[text] / 1000 - share) for text, share in local.probs.items()) < 0.05


def test_potentials_and_checks_never_see_what_a_stop_removes():
    seen = set()
    watch = ts.potential(lambda _: True, lambda text: seen.add(text) or True, at="token")
    check = ts.check(lambda text, done: seen.add(text) or done or None)
    ts.steer(MODEL, "", ts.Regex("[ab]+"), potentials=[watch, check], stop=". ", seed=0)
    assert {"a", "b"} <= seen
    assert not any("." in text for text in seen)


def test_a_stream_withholds_what_a_stop_may_remove():
    model = talker([*"ab-", "--c"], "a-b--c")
    pieces = list(ts.stream(model, "", stop=iter(["--"])))
    assert [piece.delta for piece in pieces] == ["a", "-b", ""]
    assert pieces[-1].result.value == "a-b"
    assert pieces[-1].result.tokens == (0, 2, 1, 3)


def test_a_jump_leaves_a_stop_open():
    model = talker([*"abc. ", "c."], "a .", "abc.")
    assert ts.generate(model, "a", ts.Regex("( bc)?"), stop=" .").text == ""
    assert ts.generate(model, "", ts.Regex("abc"), stop=".").tokens == (0, 1, 5)
