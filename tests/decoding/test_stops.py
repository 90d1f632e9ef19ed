"""`stop=` in `generate`, `stream` and `steer`, against enumeration."""

import asyncio
import re
from collections import Counter

import pytest
from support.programs import noisy, one_hole, talker, ways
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


def test_a_stream_sends_at_once_what_follows_no_value():
    pieces = ts.stream(
        talker([*"ab-"], "a-b--"), "", ts.Regex("a[-b]b"), stop="--", jump_forward=False
    )
    assert [piece.delta for piece in pieces] == ["a", "-", "b", ""]


def test_a_stop_inside_a_value_never_has_the_text_read_again(monkeypatch):
    read, matches = [], ts.Constraint.matches
    monkeypatch.setattr(ts.Constraint, "matches", lambda c, t: read.append(t) or matches(c, t))
    model = talker([*"[]1,\n"], "[1,\n1,\n1]\n")
    assert ts.generate(model, "", ts.Regex("\\[(1,\n)*1\\]"), stop="\n").text == "[1,\n1,\n1]"
    assert not any(read)


@pytest.mark.parametrize("stop", [b".", 1, [["."]], [".", None]])
def test_a_stop_of_another_type_is_refused(stop):
    with pytest.raises(TypeError, match="a stop is a string or a Regex"):
        ts.generate(MODEL, "", stop=stop)


def test_a_particle_that_reaches_no_stop_in_time_says_so():
    run = ts.steer(ts.TableModel(["a", "."], lambda _: [1, 0, 0]), "", stop=".", max_tokens=3)
    assert run.causes == {"neither a stop nor an end token came within max_tokens (3)": 8}


@pytest.mark.parametrize("token", [1, "<turn>"])
def test_a_special_token_is_a_stop_by_its_id_or_its_name(token):
    model = talker(["a", "<turn>"], "a<turn>a")
    model.vocab = ts.Vocabulary([b"a", b"<turn>", b"<end>"], [2], special_token_ids=[1])
    result = ts.generate(model, "", ts.Regex("a+"), stop=ts.Token(token))
    assert (result.text, result.tokens) == ("a", (0, 1))
    assert one_hole("", ts.Regex("a+"), stop_before=ts.Token(token)).run(model).text == "a"


def test_a_trace_follows_an_output_into_its_stop():
    model, given = talker([*"ab.", "b."], "ab."), ("", ts.Regex("ab"))
    result = ts.generate(model, *given, stop=".")
    steps = ts.trace(model, *given, result, stop=".").steps
    assert [(step.text, step.forced) for step in steps] == [("a", True), ("b.", False)]


def test_a_jump_keeps_the_weights_of_the_spellings_that_it_leaves():
    """Of the forced "ab", only "a" is sure, since "b." may take the place of "b"."""
    p = MODEL.p
    rest = p("a")["b."] + p("a")["b"] * sum(p("ab")[token] for token in [None, ".", ". a"])
    options = {"stop": ".", "jump_forward": True}
    assert_converges({"ab": p("")["a"] * rest}, MODEL, ts.Regex("ab"), **options)


def test_a_jump_leaves_a_stop_open():
    model = talker([*"abc. ", "c."], "a .", "abc.")
    assert ts.generate(model, "a", ts.Regex("( bc)?"), stop=" .").text == ""
    assert ts.generate(model, "", ts.Regex("abc"), stop=".").tokens == (0, 1, 5)


@pytest.mark.parametrize(("pattern", "finish"), [("a", "complete"), ("a+", "closed_by_budget")])
def test_a_named_end_token_in_the_last_place_is_no_cut_by_itself(pattern, finish):
    run = ts.steer(MODEL, "", ts.Regex(pattern) + ts.Token("<end>"), max_tokens=2)
    assert {(each.text, each.finish) for each in run.particles} == {("a<end>", finish)}
