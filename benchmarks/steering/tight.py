"""How many rows importance sampling needs to find a valid text as often as SMC does.

The potential is tight and incremental: each of ten words may have at most five letters. Both
methods drop a particle at its first long word. Those of importance sampling are independent, so one
pool of them stands for runs of any size.
"""

import math
from functools import partial

import numpy as np

import tokensieve as ts

from .common import SMALL, bracket, chat, interval, load, steer_together, table

PROMPT = chat("Write one sentence about the sea.")
SENTENCE = ts.Regex(r"[A-Z][a-z]*( [a-z]+){9}\.")
SMC_PARTICLES, POOL_PARTICLES = 8, 1024


def has_short_words(text):
    return all(len(word) <= 5 for word in text.rstrip(".").split())


def measure(method, particles, seeds):
    short = ts.potential(has_short_words, has_short_words, at="token")
    options = {
        "constraint": SENTENCE,
        "potentials": short,
        "method": method,
        "particles": particles,
    }
    runs = [(PROMPT, options | {"seed": seed}) for seed in seeds]
    for posterior, cost in steer_together(load(SMALL), runs):
        alive = sum(particle.finish != "dead" for particle in posterior.particles)
        record = {"method": method, "alive": alive, "best": next(iter(posterior.probs), None)}
        if method == "is":
            record["tokens"] = [particle.tokens for particle in posterior.particles]
        yield record | cost


def jobs(is_full):
    for part in range(8 if is_full else 2):
        yield (
            f"smc {part}",
            partial(measure, "smc", SMC_PARTICLES, range(20 * part, 20 * part + 20)),
        )
    for part in range(20 if is_full else 2):
        yield f"is {part}", partial(measure, "is", POOL_PARTICLES, [1000 + part])


def rows_of(pool, size, rng):
    """The distinct prefixes that `size` particles of the pool had the model read."""
    chosen = rng.permutation(len(pool))[:size]
    rows = len({tuple(pool[n][:end]) for n in chosen for end in range(len(pool[n]))})
    return rows * size / len(chosen)


def report(records):
    rng = np.random.default_rng(0)
    smc = np.array([(r["alive"] > 0, r["rows"]) for r in records if r["method"] == "smc"])
    pools = [record for record in records if record["method"] == "is"]
    pool = [tokens for record in pools for tokens in record["tokens"]]
    survivors = sum(record["alive"] for record in pools)
    sizes = np.geomspace(1, len(pool), 30).astype(int)
    rows = [np.mean([rows_of(pool, size, rng) for _ in range(5)]) for size in sizes]

    def matching(runs, survivors):
        """The particles and rows that match `runs`, and those rows as a multiple of theirs."""
        # Half a run keeps the logarithm finite when every run succeeds.
        failure = max(1 - runs[:, 0].mean(), 0.5 / len(runs))
        size = math.log(failure) / math.log1p(-max(survivors, 0.5) / len(pool))
        needed = np.interp(size, sizes, rows) * max(1, size / len(pool))
        return size, needed, needed / runs[:, 1].mean()

    resamples = [
        matching(rng.choice(smc, len(smc)), rng.binomial(len(pool), survivors / len(pool)))
        for _ in range(2000)
    ]
    size, needed, times = map(bracket, matching(smc, survivors), np.transpose(resamples), [0, 0, 1])
    success = interval(smc[:, 0])
    table(
        ["Method", "Runs with a valid text", "Particles", "Rows", "Rows over SMC's"],
        [
            ["`smc`", success, SMC_PARTICLES, interval(smc[:, 1], digits=0), 1],
            ["`is`", "the same", size, needed, times],
        ],
    )
    print(f"\n{survivors} of {len(pool)} particles survived importance sampling.")
