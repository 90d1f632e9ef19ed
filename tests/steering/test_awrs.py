"""Adaptive weighted rejection sampling, with every outcome enumerated in rationals."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from support.steering import GAMMA, assert_converges, in_language, toy

import tokensieve as ts
from tokensieve._steering.awrs import GumbelUrn, trial

R = [Fraction(weight, 20) for weight in (9, 5, 3, 2, 1)]
SETTINGS = [("paper", None), ("peek", None), ("peek", 1), ("peek", 2), ("peek", 3)]


class Unscripted(Exception):
    pass


class ScriptedUrn:
    def __init__(self, script):
        self.script, self.left, self.chance = list(script), set(range(len(R))), Fraction(1)

    def draw(self):
        if not self.left:
            return None
        if not self.script:
            raise Unscripted
        option = self.script.pop(0)
        self.chance *= R[option] / sum(R[each] for each in self.left)
        self.left.remove(option)
        return option

    def put_back(self, option):
        self.left.add(option)


def play(urn, valid, estimator, cap):
    """The option, its weight W and the number of tests."""
    steps, verdict, tests = trial(urn, estimator, cap), None, 0
    try:
        while True:
            verdict, tests = steps.send(verdict) in valid, tests + 1
    except StopIteration as stop:
        if (found := stop.value) is None:
            return None, 0, tests
    mass = R[found.option] if found.is_alone else 1 - sum(R[each] for each in found.rejected)
    return found.option, Fraction(mass) / found.divisor, tests


def outcomes(valid, estimator, cap):
    chances = Counter()
    for script in (pending := [()]):
        urn = ScriptedUrn(script)
        try:
            outcome = play(urn, valid, estimator, cap)
        except Unscripted:
            pending += [(*script, option) for option in urn.left]
        else:
            chances[outcome] += urn.chance
    return chances


@pytest.mark.parametrize(("estimator", "cap"), SETTINGS)
def test_the_weight_is_exactly_unbiased_for_every_valid_set(estimator, cap):
    for size in range(len(R) + 1):
        for valid in itertools.combinations(range(len(R)), size):
            chances, expected, drawn = outcomes(valid, estimator, cap), Counter(), Counter()
            for (option, weight, tests), chance in chances.items():
                expected[option] += weight * chance
                drawn[option] += chance
                assert tests <= (cap or len(R))
            assert sum(chances.values()) == 1
            assert +expected == {option: R[option] for option in valid}
            if cap is None and valid:
                assert drawn == {option: R[option] / sum(R[v] for v in valid) for option in valid}


@pytest.mark.parametrize("estimator", ["paper", "peek"])
def test_gumbel_keys_give_the_enumerated_outcomes(estimator):
    rng, log_r, count = np.random.default_rng(0), np.log(np.array(R, float)), 10_000
    seen = Counter(play(GumbelUrn(log_r, rng), (1, 3), estimator, None) for _ in range(count))
    exact = outcomes((1, 3), estimator, None)
    assert set(seen) <= set(exact)
    for outcome, chance in exact.items():
        assert abs(seen[outcome] - count * chance) < 4.5 * math.sqrt(count * chance) + 1


def test_the_urn_gives_each_possible_option_once():
    log_r = np.where(np.arange(3000) % 3, -np.arange(3000.0), -np.inf)
    drawn = list(iter(GumbelUrn(log_r, np.random.default_rng(0)).draw, None))
    assert sorted(drawn) == [option for option in range(3000) if option % 3]


def test_a_tiny_valid_mass_keeps_its_precision():
    model = ts.TableModel(["a", "b"], lambda text: [0, 0, 1] if text else [1, 1e-200, 0])
    run = ts.steer(model, "", ts.check(lambda text, _: text == "b"), seed=0)
    assert run.log_evidence == pytest.approx(math.log(1e-200))


def test_a_cap_kills_particles_without_bias():
    run = assert_converges(GAMMA, toy(), ts.check(in_language, max_checks=2), particles=8000)
    assert list(run.causes) == [
        "the check in_language rejected every token tried within max_checks"
    ]


def test_a_check_that_has_said_true_is_not_asked_again():
    asked = []

    def starts_with_a(text, done):
        asked.append((text, done))
        return text.startswith("a")

    run = ts.steer(toy(), "", ts.check(starts_with_a), particles=50, seed=0)
    assert max(map(len, run.probs)) > 2
    assert sorted(asked) == [("", True), ("a", False), ("ab", False), ("b", False)]
    assert run.usage.check_calls == 4


def test_a_dead_end_inside_a_character_is_named():
    model = ts.TableModel([b"\xc3", b"\xa9"], lambda _: [1, 1, 0])
    run = ts.steer(model, "", ts.check(lambda text, _: None if text.isascii() else False), seed=0)
    assert "partial character" in next(iter(run.causes))


def test_several_checks_must_all_pass():
    no_lone_b = ts.check(lambda text, done: text.startswith("a"), estimator="paper")
    assert_converges({"aaa": 0.025, "ab": 0.04}, toy(), ts.check(in_language) * no_lone_b)


@pytest.mark.parametrize("answer", [None, 0.5, "yes"])
def test_a_check_must_decide_in_the_end(answer):
    with pytest.raises(ts.PotentialError, match="must return True"):
        ts.steer(toy(), "", ts.check(lambda text, done: answer, on_error="reject"), seed=0)


@pytest.mark.parametrize(
    "options", [{"estimator": "best"}, {"max_checks": 0}, {"estimator": "paper", "max_checks": 9}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ts.check(in_language, **options)
