"""`ts.steer` beside genlm-control, and sixteen particles beside one.

    pip install genlm-control
    python benchmarks/steering_speed.py [--seeds N]

Both libraries get the same float32 weights, prompt tokens, pattern, particle count, token limit and
ESS threshold, and take turns. Key-value caches are emptied before each run, so times include
reading the prompt. Patterns are compiled beforehand. genlm-control runs AWRS as its README shows,
and again after `cache_kv` on the prompt, which spares it reading the prompt at every step.
"""

import argparse
import asyncio
from functools import partial
from time import perf_counter

import numpy as np
from genlm.backend.llm import AsyncTransformer
from genlm.control import AWRS, BoolFSA, PromptedLLM
from report import print_table

import tokensieve as ts

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PARTICLES, MAX_TOKENS = 8, 32
CASES = {
    "Date": ("When did people first walk on the Moon?", r"[A-Z][a-z]+ [0-9]{1,2}, [0-9]{4}\."),
    "Sentence": ("Write one sentence about the sea.", r"[A-Z][a-z]+( [a-z]+){11}\."),
    "Record": (
        "Give a person's name, age and city as JSON.",
        r'\{"name": "[A-Za-z ]+", "age": [0-9]{1,2}, "city": "[A-Za-z ]+"\}',
    ),
}


def ours(model, prompt, pattern, particles, seed):
    model.clear_cache()
    options = {"particles": particles, "max_tokens": MAX_TOKENS, "seed": seed}
    ts.steer(model, ts.Seq(prompt), pattern, **options)


def theirs(llm, sampler, caches_prompt, _seed):
    llm.model.clear_cache()
    if caches_prompt:
        llm.model.cache_kv(llm.prompt_ids)
    asyncio.run(sampler.smc(n_particles=PARTICLES, ess_threshold=0.5, max_tokens=MAX_TOKENS))


def rows(seeds):
    model, totals = ts.load(MODEL, device="cpu"), 0
    llm = PromptedLLM(AsyncTransformer(model.model, model.tokenizer))
    for name, (request, source) in CASES.items():
        llm.prompt_ids = prompt = model.chat([{"role": "user", "content": request}], True)
        sampler = AWRS(llm, BoolFSA.from_regex(source).coerce(llm, f=b"".join), seed=0)
        pattern = ts.Regex(source)
        runs = [partial(ours, model, prompt, pattern, size) for size in (PARTICLES, 1, 16)]
        runs += [partial(theirs, llm, sampler, caches_prompt) for caches_prompt in (False, True)]
        runs[1](0)
        times = np.zeros(len(runs))
        for seed in range(seeds):
            for number, run in enumerate(runs):
                began = perf_counter()
                run(seed)
                times[number] += (perf_counter() - began) / seeds
        totals += times
        yield row(name, *times)
    yield row("All", *totals)


def row(name, steer, one, sixteen, plain, cached):
    peers = (f"{seconds:.2f} s ({seconds / steer:.1f}×)" for seconds in (plain, cached))
    return name, f"{steer:.2f} s", *peers, f"{one:.2f} s", f"{sixteen:.2f} s ({sixteen / one:.1f}×)"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=3)
    print_table(
        ["torch", "transformers", "genlm-control"],
        ["Pattern", "`steer`", "genlm-control", "with `cache_kv`", "1 particle", "16 particles"],
        rows(parser.parse_args().seeds),
    )
