"""`apply_mask` on the CPU beside XGrammar's, on Llama 3's 128,256 logits.

    python benchmarks/apply_mask.py

Both get the same tensors, in alternation, and must leave the same logits. Times are medians.
"""

import itertools
import statistics
from time import perf_counter

import torch
import xgrammar
from llama_models.llama3.tokenizer import Tokenizer
from report import print_table

import tokensieve as ts

REPEATS = {1: 1000, 64: 30}
DTYPES = (torch.float32, torch.bfloat16)
ENGINES = (ts.apply_mask, xgrammar.apply_token_bitmask_inplace)

# A constraint, and the text after which its mask is taken.
STATES = {
    "integer": (ts.JsonSchema({"type": "integer"}), "4"),
    "lower-case words": (ts.Regex("[a-z ]+"), "a"),
    "JSON string": (ts.JsonSchema({"type": "string"}), '"a'),
    "any text": (ts.Regex("(?s).*"), "a"),
}


def measure(vocab, state, rows, dtype):
    constraint, text = STATES[state]
    matcher = ts.compile(constraint, vocab).matcher()
    assert matcher.advance_text(text)
    mask = torch.from_numpy(vocab.new_mask(rows))
    ts.fill_masks([matcher] * rows, mask)

    fresh = torch.randn(rows, vocab.size).to(dtype)
    logits, times, results = fresh.clone(), {engine: [] for engine in ENGINES}, {}
    for _, engine in itertools.product(range(REPEATS[rows]), ENGINES):
        logits.copy_(fresh)
        began = perf_counter()
        engine(logits, mask)
        times[engine].append(perf_counter() - began)
        if engine not in results:
            results[engine] = logits.clone()
    assert torch.equal(*results.values())

    ours, theirs = (statistics.median(times[engine]) * 1e6 for engine in ENGINES)
    allowed = f"{len(matcher.allowed_tokens()) / vocab.size:.0%}"
    kind = str(dtype).removeprefix("torch.")
    return state, allowed, rows, kind, f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.1f}"


if __name__ == "__main__":
    # torch's idle threads spin after a copy, which would take cores from the timed call.
    torch.set_num_threads(1)
    llama3 = ts.Vocabulary.from_tokenizer(Tokenizer.get_instance())
    print_table(
        ["xgrammar", "torch"],
        ["Mask", "Allowed", "Rows", "Logits", "tokensieve (µs)", "XGrammar (µs)", "Ratio"],
        (measure(llama3, *case) for case in itertools.product(STATES, REPEATS, DTYPES)),
    )
