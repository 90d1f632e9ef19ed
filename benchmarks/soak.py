"""A server's life: many requests through one `IndexCache`, on eight threads and then on one.

    python benchmarks/soak.py SCHEMAS.jsonl.xz [--tokenizer NAME] [--requests N]

Each line of the file has a schema's text in `source`, and valid JSON texts in `accept`. Half of the
requests draw any schema, and half favour a few by Zipf's law. A request follows the start of a
valid text and then takes random tokens, with a mask before each. Each run is a new process, whose
whole resident memory is reported; that needs Linux. The exit status is 1 if any mask differs.
"""

import argparse
import json
import lzma
import multiprocessing
import random
import sys
import time
import zlib
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from report import print_table

import tokensieve as ts

THREADS = 8
PARTS = 10
MOST_FOLLOWED = 48
RANDOM_TOKENS = 8


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return round(int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6)


def load_vocabulary(name):
    if name:
        return ts.Vocabulary.from_pretrained(name)
    from llama_models.llama3.tokenizer import Tokenizer

    return ts.Vocabulary.from_tokenizer(Tokenizer.get_instance())


def load_schemas(path, vocab):
    """Each schema, compressed to keep it out of the figures, and its valid texts' first tokens."""
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8-sig") as lines:
        return [
            (
                zlib.compress(case["source"].encode()),
                [start_of(text, vocab) for text in case.get("accept") or [""]],
            )
            for case in map(json.loads, filter(str.strip, lines))
        ]


def start_of(text, vocab):
    try:
        return np.array(vocab.encode(text[:400])[:MOST_FOLLOWED], np.int32)
    except ts.VocabularyError:
        return np.array([], np.int32)


def random_token(row, rng):
    word = int(rng.choice(np.flatnonzero(row)))
    bits = int(row[word])
    return word * 32 + rng.choice([bit for bit in range(32) if bits >> bit & 1])


def serve(cache, schemas, number):
    """One request: a checksum of its masks, their number, and whether it ended in an error."""
    rng = random.Random(number)
    rank = rng.randrange(len(schemas)) if number % 2 else int(len(schemas) ** rng.random()) - 1
    source, texts = schemas[rank]
    text = rng.choice(texts)
    text = text[: rng.randint(0, len(text))].tolist()
    [row], checksum, masks = cache.vocab.new_mask(), 0, 0
    try:
        matcher = cache.compile(ts.JsonSchema, zlib.decompress(source).decode()).matcher()
        while masks < len(text) + RANDOM_TOKENS and not matcher.is_finished:
            matcher.fill_mask(row)
            checksum = zlib.crc32(row, checksum)
            if masks >= len(text) or not matcher.advance(text[masks]):
                del text[masks:]
                if not matcher.advance(random_token(row, rng)):
                    raise AssertionError(f"request {number} refused a token of its own mask")
            masks += 1
    except ts.Error:
        return checksum, masks, True
    return checksum, masks, False


def run(arguments, threads):
    """Every request's outcome, the memory after each part, its peak, and the processor time."""
    vocab = load_vocabulary(arguments.tokenizer)
    schemas = load_schemas(arguments.schemas, vocab)
    random.Random(0).shuffle(schemas)
    cache = ts.IndexCache(vocab)
    outcomes = np.zeros((arguments.requests, 3), np.int64)
    memory, began = [(megabytes("VmRSS"), 0)], time.process_time()

    def work(numbers):
        for number in numbers.tolist():
            outcomes[number] = serve(cache, schemas, number)

    with ThreadPoolExecutor(threads) as pool:
        for part in np.array_split(np.arange(arguments.requests), PARTS):
            list(pool.map(work, np.array_split(part, threads)))
            memory.append((megabytes("VmRSS"), len(cache)))
    return outcomes, memory, megabytes("VmHWM"), time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("schemas", type=Path)
    parser.add_argument("--tokenizer", help="a model's name or folder (default: Llama 3's tokens)")
    parser.add_argument("--requests", type=int, default=100_000)
    arguments = parser.parse_args()

    runs = []
    for threads in (THREADS, 1):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            runs.append(process.submit(run, arguments, threads).result())
    (many, one), memories, peaks, seconds = zip(*runs, strict=True)

    header = ["Requests", f"MB, {THREADS} threads", "Indexes kept", "MB, 1 thread", "Indexes kept"]
    rows = [
        (f"{arguments.requests * part // PARTS:,}", *left, *right)
        for part, (left, right) in enumerate(zip(*memories, strict=True))
    ]
    print_table(["numpy"], header, [*rows, ("Peak", peaks[0], "", peaks[1], "")])
    different = np.flatnonzero((many != one).any(axis=1))
    print(f"\n{many[:, 1].sum():,} masks; {many[:, 2].sum():,} requests ended in an error")
    print(f"Processor time: {seconds[0]:.0f} s on {THREADS} threads, {seconds[1]:.0f} s on one")
    print(f"Requests whose masks differ: {len(different)}", *different[:10])
    return int(len(different) > 0)


if __name__ == "__main__":
    sys.exit(main())
