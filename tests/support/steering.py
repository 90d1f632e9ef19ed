"""A toy with known answers, and an enumeration that gives the answers for other table models."""

import math
from collections import Counter

import numpy as np

import tokensieve as ts

TOKENS, PROBABILITIES = ["a", "b", "ab"], [0.5, 0.2, 0.1, 0.2]
GRAMMAR = ts.Regex("aaa|ab|b")
GAMMA = {"aaa": 0.025, "ab": 0.04, "b": 0.04}
GAMMA_HALVED = {"aaa": 0.025, "ab": 0.02, "b": 0.02}


def toy(probabilities=PROBABILITIES):
    return ts.TableModel(TOKENS, lambda _: probabilities)


def halve_each_b(text):
    return text.count("b") * math.log(0.5)


def misleading(text):
    """Favours the prefixes that `halve_each_b` does not."""
    return 0.3 * text.count("b") - 0.2 * text.count("a")


def in_language(text, done):
    if done:
        return text in GAMMA
    return None if any(whole.startswith(text) for whole in GAMMA) else False


def enumerate_gamma(tokens, table, score, max_tokens):
    """Each text's probability times `score(text)`, summed over its spellings."""
    gamma, frontier = Counter(), [("", 1.0)]
    for _ in range(max_tokens):
        longer = []
        for text, mass in frontier:
            row = np.array(table(text)) / sum(table(text))
            gamma[text] += mass * row[-1] * score(text)
            longer += [(text + token, mass * p) for token, p in zip(tokens, row, strict=False)]
        frontier = longer
    return +gamma


def errors(gamma, runs):
    """How many standard errors the means of Ẑ, and of each text's weight, are from the truth."""
    texts, estimates = list(gamma), []
    for run in runs:
        weights = dict.fromkeys(texts, 0.0)
        for particle in run.particles:
            if particle.finish != "dead":
                weights[particle.text] += math.exp(particle.log_weight) / len(run.particles)
        estimates.append([math.exp(run.log_evidence), *weights.values()])
    estimates, truth = np.array(estimates), [sum(gamma.values()), *gamma.values()]
    spread = np.maximum(estimates.std(0, ddof=1) / math.sqrt(len(estimates)), 1e-12)
    return np.abs(estimates.mean(0) - truth) / spread


def assert_converges(gamma, model, constraint, tolerance=0.035, **options):
    """One large run has nearly the right probabilities and evidence."""
    run = ts.steer(model, "", constraint, **{"particles": 4000, "seed": 0} | options)
    z = sum(gamma.values())
    assert set(run.probs) <= set(gamma)
    assert max(abs(run.probs.get(text, 0) - gamma[text] / z) for text in gamma) < tolerance
    assert run.log_evidence is None or abs(run.log_evidence - math.log(z)) < 3 * tolerance
    return run
