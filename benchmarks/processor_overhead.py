"""What `LogitsProcessor` adds to each token of `model.generate`, on the CPU.

    python benchmarks/processor_overhead.py

The overhead is the time inside the processor over the rest of the same decoding steps, so the
machine's noise falls on both. Reading the prompt is left out of the rest, which it would inflate.
Every run starts with a new vocabulary, whose caches are empty.
"""

import json
from pathlib import Path
from time import perf_counter

import torch
from report import print_table
from transformers import AutoModelForCausalLM, AutoTokenizer

import tokensieve as ts

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCHEMA = json.loads((Path(__file__).parents[1] / "examples/invoice.schema.json").read_text())
BUDGET = 128
CUSTOMERS = ("Acme Corp", "Blue Heron Books", "Okafor & Sons", "Nordlys AS")


class Timed:
    """Runs a processor, and notes when each call began and how long it took."""

    def __init__(self, processor):
        self.processor, self.starts, self.inside = processor, [], 0.0

    def __call__(self, input_ids, scores):
        self.starts.append(perf_counter())
        scores = self.processor(input_ids, scores)
        self.inside += perf_counter() - self.starts[-1]
        return scores


def chat(row):
    request = (
        f"As JSON: invoice INV-{2041 + 37 * row} of 2025-03-{row + 10} bills "
        f"{CUSTOMERS[row % len(CUSTOMERS)]} a total of {1250 + 113 * row}.50 EUR, paid."
    )
    return [{"role": "user", "content": request}]


def measure(model, tokenizer, rows):
    inputs = tokenizer.apply_chat_template(
        [chat(row) for row in range(rows)],
        add_generation_prompt=True,
        padding=True,
        return_dict=True,
        return_tensors="pt",
    )
    sieve = ts.LogitsProcessor(SCHEMA, ts.Vocabulary.from_tokenizer(tokenizer), BUDGET)
    timed = Timed(sieve)
    output = model.generate(**inputs, logits_processor=[timed], max_new_tokens=BUDGET)
    decoding = perf_counter() - timed.starts[0]
    assert len(sieve.parse(output)) == rows

    # The first call follows the prompt's forward pass, so there is one pass fewer than calls.
    steps = len(timed.starts)
    inside, rest = timed.inside / steps, (decoding - timed.inside) / (steps - 1)
    return rows, steps, f"{inside * 1e3:.3f}", f"{rest * 1e3:.1f}", f"{inside / rest:.2%}"


if __name__ == "__main__":
    tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    print(f"{MODEL}, float32, {torch.get_num_threads()} torch threads")
    print_table(
        ["transformers", "torch"],
        ["Rows", "Steps", "Processor (ms a step)", "The rest (ms a step)", "Overhead"],
        (measure(model, tokenizer, rows) for rows in (1, 16)),
    )
