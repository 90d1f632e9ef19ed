"""`ts.steer` beside genlm-control, and sixteen particles beside one.

    pip install genlm-control
    python benchmarks/steering_speed.py [--seconds S] [--one-thread]

Both libraries get the same float32 weights, prompt tokens, pattern, particle count, token limit and
ESS threshold, and take turns. Key-value caches are emptied before each run, so times include
reading the prompt. Patterns are compiled beforehand. genlm-control runs AWRS, as its README shows,
after `cache_kv` on the prompt, which spares it reading the prompt again at every step.
Times are by the clock, with torch's usual threads. `--one-thread` takes processor time on one
thread instead, which leaves out its waits for a batch to fill.
"""

import argparse
import asyncio
import sys
from functools import partial
from itertools import cycle
from time import perf_counter, process_time

import numpy as np
import torch
from genlm.backend.llm import AsyncTransformer
from genlm.control import AWRS, BoolFSA, PromptedLLM
from report import print_table

import tokensieve as ts

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PARTICLES, MAX_TOKENS = 8, 16
CASES = {
    "Words": ("Here is one sentence about the sea:", r"( [A-Za-z]+)+\.?"),
    "List": ("Some fruits are", r" [a-z]+(, [a-z]+)*\.?"),
    "Numbers": ("Some years to remember:", r" [0-9]+(, [0-9]+)*\.?"),
}


def ours(model, prompt, pattern, particles, seed):
    model.clear_cache()
    ts.steer(model, ts.Seq(prompt), pattern, particles=particles, max_tokens=MAX_TOKENS, seed=seed)


def theirs(llm, prompt, automaton, seed):
    llm.prompt_ids = prompt
    llm.model.clear_cache()
    llm.model.cache_kv(prompt)
    sampler = AWRS(llm, automaton, seed=seed)
    asyncio.run(sampler.smc(n_particles=PARTICLES, ess_threshold=0.5, max_tokens=MAX_TOKENS))


def measure(seconds, clock):
    """For each case, the four times of each turn. No turn but a first begins after `seconds`."""
    model, runs = ts.load(MODEL, device="cpu"), {}
    llm = PromptedLLM(AsyncTransformer(model.model, model.tokenizer))
    for name, (text, source) in CASES.items():
        prompt, automaton = model.tokenizer.encode(text), BoolFSA.from_regex(source)
        steer = partial(ours, model, prompt, ts.Regex(source))
        peer = partial(theirs, llm, prompt, automaton.coerce(llm, f=b"".join))
        runs[name] = [partial(steer, PARTICLES), peer, partial(steer, 1), partial(steer, 16)]
        ts.steer(model, text, ts.Regex(source), max_tokens=2)

    times, deadline = {name: [] for name in CASES}, clock() + seconds
    for name in cycle(CASES):
        if (seed := len(times[name])) and clock() > deadline:
            break
        times[name].append([timed(method, seed, clock) for method in runs[name]])
        print(name, np.round(times[name][-1], 2), file=sys.stderr)
    return times


def timed(method, seed, clock):
    began = clock()
    method(seed)
    return clock() - began


def row(name, turns):
    steer, peer, one, sixteen = np.mean(turns, 0)
    slower = f"{peer:.2f} s ({peer / steer:.1f}×)", f"{sixteen:.2f} s ({sixteen / one:.1f}×)"
    return name, len(turns), f"{steer:.2f} s", slower[0], f"{one:.2f} s", slower[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--one-thread", action="store_true")
    arguments = parser.parse_args()
    if arguments.one_thread:
        torch.set_num_threads(1)
    times = measure(arguments.seconds, process_time if arguments.one_thread else perf_counter)
    times["All"] = [turn for turns in times.values() for turn in turns]
    print_table(
        ["torch", "transformers", "genlm-control"],
        ["Pattern", "Runs", "`steer`", "genlm-control", "1 particle", "16 particles"],
        (row(*item) for item in times.items()),
    )
