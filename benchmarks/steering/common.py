"""What the tasks share: the models, timed runs and bootstrap intervals."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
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


class Rendezvous:
    """A model for runs on several threads, which answers once all of them have asked.

    On a CPU, a row in a large batch costs a fraction of what it does in a batch of eight.
    """

    def __init__(self, model, runs):
        self.model, self.vocab, self.running = model, model.vocab, runs
        self.asked, self.lock = [], threading.Lock()

    def logprobs(self, seqs):
        with self.lock:
            self.asked.append((seqs, answer := Future()))
            self.serve()
        return answer.result()

    def leave(self):
        with self.lock:
            self.running -= 1
            self.serve()

    def serve(self):
        if self.asked and len(self.asked) == self.running:
            asked, self.asked = self.asked, []
            try:
                rows = self.model.logprobs([seq for seqs, _ in asked for seq in seqs])
            except Exception as error:
                for _, answer in asked:
                    answer.set_exception(error)
                return
            for seqs, answer in asked:
                answer.set_result(rows[: len(seqs)])
                rows = rows[len(seqs) :]


def steer_together(model, runs):
    """The posterior and the cost of each run, given as a prompt and the options of `steer`.

    The runs share their passes and their time. Every method reads the prompts alike, so that is
    not timed.
    """
    starts = [ts.Seq(model.chat(prompt, True)) for prompt, _ in runs]
    model.logprobs(starts)
    shared, began = Rendezvous(model, len(runs)), process_time()

    def steer(start, options):
        try:
            usual = {"particles": PARTICLES, "max_tokens": MAX_TOKENS}
            return ts.steer(shared, start, **usual | options)
        finally:
            shared.leave()

    with ThreadPoolExecutor(len(runs)) as pool:
        posteriors = list(pool.map(steer, starts, [options for _, options in runs]))
    seconds = round((process_time() - began) / len(runs), 2)
    return [(each, {"rows": each.usage.rows, "seconds": seconds}) for each in posteriors]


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
