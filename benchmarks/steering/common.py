"""What the tasks share: the models, timed runs and bootstrap intervals."""

from functools import lru_cache
from time import process_time

import numpy as np

import tokensieve as ts

from ..report import print_table

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE = "HuggingFaceTB/SmolLM2-360M-Instruct"
PARTICLES, MAX_TOKENS = 8, 48

load = lru_cache(maxsize=1)(ts.load)


def chat(request):
    return [{"role": "user", "content": request}]


def timed(model, prompt, constraint=None, **options):
    """A posterior and its cost. Every method reads the prompt alike, so that is not timed."""
    model.logprobs([ts.Seq(model.chat(prompt, True))])
    began = process_time()
    options = {"particles": PARTICLES, "max_tokens": MAX_TOKENS} | options
    posterior = ts.steer(model, prompt, constraint, **options)
    return posterior, {"rows": posterior.usage.rows, "seconds": round(process_time() - began, 2)}


def interval(values, statistic=np.mean, digits=2):
    """`statistic` of `values`, with the interval that resampling their first axis gives."""
    values, rng = np.asarray(values), np.random.default_rng(0)
    resamples = [
        statistic(values[rng.integers(len(values), size=len(values))]) for _ in range(2000)
    ]
    return bracket(statistic(values), resamples, digits)


def bracket(estimate, resamples, digits=2):
    low, high = np.nanquantile(resamples, [0.025, 0.975], method="nearest")
    return f"{estimate:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


def ratio(pairs):
    return pairs[:, 0].sum() / pairs[:, 1].sum()


def grouped(records, field):
    groups = {}
    for record in records:
        groups.setdefault(record[field], []).append(record)
    return groups


def mean(records, field):
    return np.mean([record[field] for record in records])


def table(header, rows):
    print_table(["torch", "transformers"], header, rows)
