"""Times `Quote` on sources of 1 MB, alone and as a field of a JSON object.

    python benchmarks/quote.py PROSE.txt [MORE.txt ...]

It needs the `bench` extra, and Linux for the memory. Each file is cut to 1 MB. Python's standard
library, random Chinese words and two degenerate sources are always measured.

Compiling is the constructor, `ts.compile` and a matcher, by the median of five runs. Memory is the
rise in the peak resident size during one more, in a fresh process with a token for each byte, since
a large vocabulary leaves freed memory that would hide it. A step is one mask and one advance on
Llama 3's vocabulary. The mean is over the first visits of a new index to 200 passages of 40 to 200
characters, each from a random place. Times are CPU times.
"""

import json
import multiprocessing
import random
import re
import statistics
import sys
import sysconfig
import time
from pathlib import Path

from llama_models.llama3.tokenizer import Tokenizer
from report import print_table

import tokensieve as ts

BYTES = 10**6
RUNS = 5
PASSAGES = 200
LENGTHS = (40, 200)
SCHEMA = {"properties": {"a": {"type": "string", "format": "quote"}}, "required": ["a"]}


def sources(paths):
    rng = random.Random(0)
    yield from ((Path(path).stem, Path(path).read_text()) for path in paths)
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    yield "Python", "".join(module.read_text() for module in modules)
    letters = [chr(0x4E00 + n) for n in range(5000)]
    words = ["".join(rng.choices(letters, k=rng.randint(1, 3))) for _ in range(20_000)]
    yield "Chinese", "".join(rng.choices(words, [1 / n for n in range(1, 20_001)], k=BYTES // 3))
    yield "One letter", "a" * BYTES
    yield "One line, repeated", 'say("hello")\n' * BYTES


def compiled(source, unique, is_field, vocab):
    quote = ts.Quote(source, unique=unique)
    constraint = ts.JsonSchema(SCHEMA, formats={"quote": quote}) if is_field else quote
    index = ts.compile(constraint, vocab)
    index.matcher()
    return index


def kilobytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def megabytes(*case):
    vocab = ts.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<end>"], eos_token_ids=[256])
    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    compiled(*case, vocab)
    return (kilobytes("VmHWM") - before) / 1000


def microseconds(index, source, is_field, encoding):
    """Only the steps within a passage count."""
    rng, mask, spent, steps = random.Random(0), index.vocab.new_mask(), 0, 0
    for _ in range(PASSAGES):
        start = rng.randrange(len(source) - LENGTHS[1])
        text, matcher = source[start : start + rng.randint(*LENGTHS)], index.matcher()
        if is_field:
            matcher.advance_text('{"a": "')
            text = json.dumps(text, ensure_ascii=False)[1:-1]
        tokens = encoding.encode_ordinary(text)
        began = time.thread_time()
        for token in tokens:
            matcher.fill_mask(mask)
            if not matcher.advance(token):
                break  # No passage that starts so is unique.
            steps += 1
        spent += time.thread_time() - began
    return spent / steps * 1e6


def rows(paths):
    encoding = Tokenizer.get_instance().model
    vocab = ts.Vocabulary.from_tiktoken(encoding)
    compiled("warm", False, True, vocab)
    for name, whole in sources(paths):
        source = whole.encode()[:BYTES].decode(errors="ignore")
        for unique in (False, True):
            compiles, steps = [], []
            for is_field in (False, True):
                times = []
                for _ in range(RUNS):
                    began = time.thread_time()
                    index = compiled(source, unique, is_field, vocab)
                    times.append(time.thread_time() - began)
                compiles.append(f"{statistics.median(times) * 1000:.0f}")
                steps.append(f"{microseconds(index, source, is_field, encoding):.1f}")
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                memory = pool.apply(megabytes, (source, unique, True))
            yield name, "Yes" if unique else "No", *compiles, f"{memory:.0f}", *steps


if __name__ == "__main__":
    header = ["Source", "Unique", "Compile, ms", "In JSON", "MB", "Step, µs", "In JSON"]
    print_table(["numpy"], header, rows(sys.argv[1:]))
