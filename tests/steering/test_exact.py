"""Every method against answers that are known exactly."""

import itertools
import math
import re

import numpy as np
import pytest
from support.steering import (
    GAMMA,
    GAMMA_HALVED,
    GRAMMAR,
    assert_converges,
    enumerate_gamma,
    errors,
    halve_each_b,
    in_language,
    misleading,
    toy,
)

import tokensieve as ts
from tokensieve._decoding.stepper import Options
from tokensieve._steering.population import Population
from tokensieve._steering.weights import RESAMPLERS

PROPOSALS = {
    "mask": lambda: (GRAMMAR, None),
    "model": lambda: (GRAMMAR, toy([0.3, 0.3, 0.2, 0.2])),
    "peek": lambda: (ts.check(in_language), None),
    "paper": lambda: (ts.check(in_language, estimator="paper"), None),
    "model and peek": lambda: (ts.check(in_language), toy([0.3, 0.3, 0.2, 0.2])),
}
BOUNDARIES = {
    "end": "end",
    "token": "token",
    "count": 2,
    "regex": "a",
    "predicate": lambda text: text.endswith("b"),
}


def settings(resample, proposal, boundary, sync):
    constraint, guide = PROPOSALS[proposal]()
    potential = ts.potential(halve_each_b, misleading, at=BOUNDARIES[boundary])
    options = {"potentials": [potential], "proposal": guide, "resample": resample, "sync": sync}
    return constraint, options | {"ess": 0.95}


def runs(count, constraint, **options):
    model = toy()
    return (ts.steer(model, "", constraint, particles=4, seed=s, **options) for s in range(count))


@pytest.mark.parametrize("method", ["is", "smc"])
def test_the_weighted_methods_reach_the_posterior(method):
    assert_converges(GAMMA, toy(), GRAMMAR, method=method)
    assert_converges(GAMMA_HALVED, toy(), GRAMMAR, method=method, potentials=[halve_each_b])
    assert_converges({"ab": 0.04, "b": 0.04}, toy(), GRAMMAR, method=method, max_tokens=3)


@pytest.mark.parametrize("constraint", [GRAMMAR, ts.check(in_language)])
def test_local_and_rerank_reach_the_greedy_distribution(constraint):
    run = assert_converges({"aaa": 25, "ab": 17, "b": 14}, toy(), constraint, method="local")
    assert run.log_evidence is None
    assert {particle.log_weight for particle in run.particles} == {0}
    greedy = {"aaa": 25, "ab": 8.5, "b": 7}
    assert_converges(greedy, toy(), constraint, method="rerank", potentials=[halve_each_b])


def test_sample_rank_reaches_the_posterior():
    valid = ts.potentials.valid(GRAMMAR)
    assert_converges(GAMMA, toy(), None, method="rerank", potentials=[valid], particles=20_000)


# Between them, these have every resampler, proposal and kind of boundary.
@pytest.mark.parametrize(
    "case",
    [
        ("systematic", "mask", "token", False),
        ("stratified", "model", "regex", True),
        ("multinomial", "peek", "count", True),
        ("residual", "paper", "predicate", False),
    ],
    ids=str,
)
def test_four_particles_are_unbiased(case):
    constraint, options = settings(*case)
    assert errors(GAMMA_HALVED, runs(20_000, constraint, **options)).max() < 4


@pytest.mark.parametrize("options", [{"method": "is"}, {"max_tokens": 3, "ess": 1}], ids=str)
def test_four_particles_are_unbiased_without_potentials(options):
    gamma = {"ab": 0.04, "b": 0.04} if "max_tokens" in options else GAMMA
    assert errors(gamma, runs(2000, GRAMMAR, **options)).max() < 4


@pytest.mark.parametrize("proposal", PROPOSALS)
def test_every_combination_converges(proposal):
    cases = zip(itertools.product(BOUNDARIES, [False, True]), itertools.cycle(RESAMPLERS))
    for (boundary, sync), resample in cases:
        constraint, options = settings(resample, proposal, boundary, sync)
        assert_converges(GAMMA_HALVED, toy(), constraint, 0.09, particles=1000, **options)


def drop_correction(monkeypatch):
    monkeypatch.setattr(Options, "log_weight", lambda *_: 0.0)


def reset_weights(monkeypatch):
    end_round = Population.end_round

    def faulty(self, *arguments):
        if parents := end_round(self, *arguments):
            self.log_weights = [0.0] * len(parents)
        return parents

    monkeypatch.setattr(Population, "end_round", faulty)


@pytest.mark.parametrize("fault", [drop_correction, reset_weights])
def test_the_test_of_bias_catches(fault, monkeypatch):
    fault(monkeypatch)
    constraint, options = settings("systematic", "mask", "token", False)
    assert errors(GAMMA_HALVED, runs(500, constraint, **options)).max() > 10


TOKENS = ["x", "y", "xy", " "]


def moody(text):
    return [1 + len(text) % 3, 2, 0.5, 1 + text.count("x"), 1 + len(text)]


def other(text):
    return [1, 1 + text.count("y"), 2, 1, 2]


@pytest.mark.parametrize("temperature", [0.5, 2])
def test_temperature_applies_before_masking(temperature):
    def tempered(text):
        return [weight ** (1 / temperature) for weight in moody(text)]

    gamma = enumerate_gamma(TOKENS, tempered, lambda t: bool(re.fullmatch("x+y?| y", t)), 5)
    model = ts.TableModel(TOKENS, moody)
    assert_converges(gamma, model, ts.Regex("x+y?| y"), temperature=temperature, max_tokens=5)


def test_products_and_powers_keep_their_schedules():
    lengths = ts.potential(lambda text: -0.2 * len(text), lambda text: 0.1 * len(text), at=2)
    tidy = ts.potential(lambda text: "yy" not in text, lambda text: "yy" not in text, at=" ")
    start = ts.check(lambda text, done: text[0] != " " if text else False if done else None)

    def score(text):
        return math.exp(-0.6 * len(text)) * ("yy" not in text) * (text[:1] not in ("", " "))

    gamma = enumerate_gamma(TOKENS, moody, score, 5)
    product = (lengths * tidy * start) ** 2 * lengths
    assert_converges(gamma, ts.TableModel(TOKENS, moody), None, potentials=product, max_tokens=5)


def test_an_expert_multiplies_in_its_own_probabilities_after_its_own_prompt():
    def joint(text):
        one, two = np.array(moody(text)), np.array(other("yy" + text))
        return one / one.sum() * (two / two.sum()) ** 2

    gamma = dict.fromkeys(["x", "y", "xy"], 0.0)
    for spelling in (["x"], ["y"], ["x", "y"], ["xy"]):
        steps = (joint("".join(spelling[:n]))[TOKENS.index(t)] for n, t in enumerate(spelling))
        gamma["".join(spelling)] += math.prod(steps) * joint("".join(spelling))[-1]
    expert = ts.potentials.expert(ts.TableModel(TOKENS, other), "yy") ** 2
    assert_converges(gamma, ts.TableModel(TOKENS, moody), ts.Choice(list(gamma)), potentials=expert)


@pytest.mark.parametrize("guide", [None, toy([0.3, 0.3, 0.2, 0.2])])
def test_an_object_with_next_scores_is_a_dense_potential(guide):
    class HalveEachB:
        def next_scores(self, seqs):
            return np.log([[1, 0.5, 0.5, 1]] * len(seqs))

    assert_converges(GAMMA_HALVED, toy(), GRAMMAR, potentials=[HalveEachB()], proposal=guide)


def test_further_constraints_intersect():
    both = {"aaa": 0.025, "ab": 0.04}
    assert_converges(both, toy(), GRAMMAR, potentials=[ts.Regex("a[ab]*")])


class TwoEnds:
    """A user's own model, with nothing but `vocab` and `logprobs`."""

    vocab = ts.Vocabulary([b"a", b"<1>", b"<2>"], eos_token_ids=[1, 2])

    def __init__(self, *probabilities):
        self.row = np.log(probabilities)

    def logprobs(self, seqs):
        return np.tile(self.row, (len(seqs), 1))


def test_end_tokens_pool_their_mass():
    model, second, grammar = TwoEnds(0.5, 0.4, 0.1), TwoEnds(0.2, 0.1, 0.7), ts.Regex("a?")
    assert_converges({"": 0.5, "a": 0.25}, model, grammar, max_tokens=2)
    assert_converges({"": 0.5, "a": 0.25}, model, grammar, proposal=second)
    expert = ts.potentials.expert(second, "")
    assert_converges({"": 0.4, "a": 0.04}, model, grammar, potentials=[expert])


@pytest.mark.parametrize("method", ["smc", "rerank"])
def test_invalid_utf8_scores_zero_and_prefixes_omit_partial_characters(method):
    def table(text):
        return [0, 0, 1] if len(text) > 1 else [2, 1, 1]

    seen = set()
    watch = ts.potential(lambda _: True, lambda text: seen.add(text) or True, at="token")
    model = ts.TableModel([b"\xc3", b"\xa9"], table)
    run = ts.steer(model, "", potentials=watch, method=method, particles=4000, seed=0)
    assert seen == {"", "é", "éé"} & seen >= {"", "é"}
    # The empty text has 1/4; "é" has 1/2 * 1/4 * 1/4.
    assert run.probs["é"] / run.probs[""] == pytest.approx(1 / 8, abs=0.03)


def test_the_kl_bound_of_one_local_sample_is_its_divergence():
    # Over the spellings aaa, a·b, ab and b.
    local, target = np.array([25, 10, 7, 14]) / 56, np.array([0.025, 0.02, 0.02, 0.04]) / 0.105
    run = ts.steer(toy(), "", GRAMMAR, method="local", particles=20_000, seed=0)
    bound = ts.kl_bound([run], math.log(0.105))
    assert abs(bound.value - local @ np.log(local / target)) < 4 * bound.standard_error < 0.02


def test_the_kl_bound_ranks_methods_and_counts_failed_runs():
    def bound(method, particles, count=300, **options):
        options |= {"method": method, "particles": particles}
        many = [ts.steer(toy(), "", GRAMMAR, seed=seed, **options) for seed in range(count)]
        return ts.kl_bound(many, math.log(0.08 if "max_tokens" in options else 0.105))

    rerank, smc = bound("rerank", 16), bound("smc", 16)
    assert abs(smc.value) < 0.03
    assert rerank.value == pytest.approx(0.108, abs=0.03)
    # A lone survivor is drawn from (10, 7, 14) / 31, for a target of (1, 1, 2) / 4.
    lone, drawn = bound("is", 1, 2000, max_tokens=3), np.array([10, 7, 14]) / 31
    assert abs(lone.value - drawn @ np.log(drawn / [0.25, 0.25, 0.5])) < 4 * lone.standard_error
    assert bound("is", 1, 3, max_tokens=1).value == math.inf


@pytest.mark.parametrize("name", RESAMPLERS)
def test_a_resampler_gives_each_particle_its_share_of_offspring(name):
    weights, rng = np.array([0.0, 0.55, 0.25, 0.0, 0.15, 0.05, 0.0]), np.random.default_rng(0)
    counts = np.array(
        [np.bincount(RESAMPLERS[name](weights, rng), minlength=7) for _ in range(4000)]
    )
    assert (counts.sum(1) == 7).all()
    assert not counts[:, weights == 0].any()
    np.testing.assert_allclose(counts.mean(0), 7 * weights, atol=0.08)
    assert (counts >= np.floor(7 * weights)).all() == (name in ("systematic", "residual"))
    assert (counts <= np.ceil(7 * weights)).all() == (name == "systematic")


def test_sample_rank_reaches_the_posterior_when_max_tokens_binds():
    options = {"potentials": [ts.potentials.valid(GRAMMAR)], "max_tokens": 3, "particles": 20_000}
    assert_converges({"ab": 0.04, "b": 0.04}, toy(), None, method="rerank", **options)
