"""Importing tokensieve, and preparing the Llama 3 vocabulary. Needs Linux, for its memory figures.

    python benchmarks/startup.py

Each run is a new process. Memory is the growth of the peak resident set during the timed step.
"""

import statistics
import subprocess
import sys

from report import print_table

RUNS = 7

PROBE = """
import pathlib, time
def kilobytes(field):
    return int(pathlib.Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])
{setup}
pathlib.Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
before, began = kilobytes("VmRSS"), time.perf_counter()
{step}
print(time.perf_counter() - began, (kilobytes("VmHWM") - before) * 1024)
"""

LOAD = """
import numpy, tokensieve as ts
from llama_models.llama3.tokenizer import Tokenizer
tokenizer = Tokenizer.get_instance()
"""
PREPARE = "vocab = ts.Vocabulary.from_tokenizer(tokenizer)"
FIRST_MASK = """
matcher = ts.compile({"type": "string"}, vocab).matcher(max_tokens=100)
assert matcher.advance_text('"')
matcher.fill_mask(vocab.new_mask())
"""

STEPS = {
    "`import tokensieve`": ("", "import tokensieve"),
    "`import tokensieve, numpy`": ("", "import tokensieve, numpy"),
    "`Vocabulary.from_tokenizer` for Llama 3": (LOAD, PREPARE),
    "The same, and the first mask inside a JSON string": (LOAD, PREPARE + FIRST_MASK),
}


def measure(name):
    setup, step = STEPS[name]
    command = [sys.executable, "-c", PROBE.format(setup=setup, step=step)]
    runs = [map(float, subprocess.check_output(command).split()) for _ in range(RUNS)]
    seconds, memory = map(statistics.median, zip(*runs, strict=True))
    return name, f"{seconds:.3f}", f"{memory / 1e6:.0f}"


if __name__ == "__main__":
    print_table(
        ["numpy", "llama-models"], ["Step", "Median time (s)", "Memory (MB)"], map(measure, STEPS)
    )
