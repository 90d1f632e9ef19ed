"""On a CUDA GPU: the mask kernel beside XGrammar's, the loop's overhead, and the whole loop.

    python benchmarks/gpu.py

`--device cpu --cases 1` tries the script itself on a machine without a GPU.
"""

import argparse
import itertools
import statistics
from time import perf_counter

import decoding
import torch
from apply_mask import DTYPES, ENGINES, STATES
from llama_models.llama3.tokenizer import Tokenizer
from report import print_table

import tokensieve as ts

LAUNCHES, STEPS = 50, 32


def seconds(device, work, *arguments):
    """How long `work` takes, up to the end of all that it queued on the device."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    began = perf_counter()
    work(*arguments)
    wait()
    return perf_counter() - began


def kernel(device, vocab, state, rows, dtype):
    constraint, text = STATES[state]
    matcher = ts.compile(constraint, vocab).matcher()
    assert matcher.advance_text(text)
    mask = torch.from_numpy(vocab.new_mask(rows))
    ts.fill_masks([matcher] * rows, mask)
    mask, fresh = mask.to(device), torch.randn(rows, vocab.size).to(device, dtype)

    def launch(engine, logits):
        for _ in range(LAUNCHES if device == "cuda" else 1):
            engine(logits, mask)

    results = [fresh.clone() for _ in ENGINES]
    # The median leaves out the first round, which compiles the kernels.
    ours, theirs = (
        statistics.median(seconds(device, launch, engine, logits) for _ in range(5))
        for engine, logits in zip(ENGINES, results, strict=True)
    )
    assert torch.equal(*results)
    scale = 1e6 / (LAUNCHES if device == "cuda" else 1)
    kind = str(dtype).removeprefix("torch.")
    return state, rows, kind, f"{ours * scale:.1f}", f"{theirs * scale:.1f}", f"{theirs / ours:.1f}"


def overhead(device, model, rows):
    """A step of `generate_many` with nothing forced or lifted, beside the bare forward pass."""
    starts = [ts.Seq([1000 + row]) for row in range(rows)]
    # Nearly every token is allowed, but the model is unlikely to write the character that ends it.
    constraint = ts.Regex("[^~]+~")

    def bare():
        seqs = starts
        with torch.inference_mode():
            for _ in range(steps):
                tokens = model._runner.logits(seqs).argmax(1).tolist()
                seqs = [seq.extend(token) for seq, token in zip(seqs, tokens, strict=True)]

    def loop():
        nonlocal steps
        options = {"batch_size": rows, "lift_masks": False, "speculate": False, "progress": False}
        results = ts.generate_many(model, starts, constraint, STEPS, **options)
        steps = max(result.usage.passes for result in results)

    steps, times = 0, {loop: [], bare: []}
    for _, work in itertools.product(range(3), times):
        model.clear_cache()
        times[work].append(seconds(device, work) / steps)
    whole, passes = (statistics.median(each) * 1e3 for each in times.values())
    return rows, f"{passes:.2f}", f"{whole:.2f}", f"{whole / passes - 1:.1%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--cases", type=int, help="use only so many of the extraction prompts")
    parser.add_argument("--masker-only", action="store_true", help="load no model")
    arguments = parser.parse_args()
    device = arguments.device
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA GPU")
    print(torch.cuda.get_device_name() if device == "cuda" else "No GPU")

    llama3 = ts.Vocabulary.from_tokenizer(Tokenizer.get_instance())
    print_table(
        ["xgrammar", "torch"],
        ["Mask", "Rows", "Logits", "tokensieve (µs)", "XGrammar (µs)", "Ratio"],
        (kernel(device, llama3, *case) for case in itertools.product(STATES, (1, 64), DTYPES)),
    )
    if arguments.masker_only:
        parser.exit()
    model = ts.load(decoding.MODEL, device=device)
    print_table(
        ["transformers", "torch"],
        ["Rows", "Forward pass (ms)", "Step of the loop (ms)", "Overhead"],
        (overhead(device, model, rows) for rows in (1, 16)),
    )
    decoding.run(device, arguments.cases)
    decoding.print_switches(device, perf_counter, arguments.cases)
