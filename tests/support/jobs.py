"""`tokensieve generate` with a model that needs no weights. This file also runs as a program."""

import os
import re
import resource
import signal
import sys
import zlib
from pathlib import Path

import numpy as np

import tokensieve as ts
from tokensieve._cli import generate, main

GUIDE = Path(__file__).parents[2] / "docs/guides/jobs.md"
TOKENS = [*map(chr, range(32, 127))]


def guide(language):
    """The blocks in that language of the manual's guide to jobs."""
    return re.findall(rf"^```{language}\n(.*?)^```$", GUIDE.read_text("utf-8"), re.S | re.M)


def save_guide_files(folder):
    (folder / "receipts.csv").write_text(guide("csv")[0])
    (folder / "shop.py").write_text(guide("python")[0])


def scrambled(text):
    """Probabilities that depend on all of `text`, so a row that gets another's prompt shows."""
    return np.random.default_rng(zlib.crc32(text.encode())).random(len(TOKENS) + 1) ** 4


def writing(answer):
    """A table that all but surely writes `answer(prompt)`, for a prompt that ends with `>`."""

    def table(text):
        prompt, _, written = text.rpartition(">")
        rest = answer(prompt).removeprefix(written)
        weights = np.full(len(TOKENS) + 1, 1e-7)
        weights[TOKENS.index(rest[0]) if rest else -1] = 1
        return weights

    return table


class Command:
    """Runs the command in this process, and keeps each text that the model was asked about."""

    def __init__(self, capsys, monkeypatch):
        self._capsys, self.table, self.asked, self.loads = capsys, scrambled, [], 0
        monkeypatch.setattr(generate, "load_model", self._load)

    def __call__(self, *arguments):
        self.asked.clear()
        self.loads = 0
        status = main(["generate", *map(str, arguments)])
        return status, *self._capsys.readouterr()

    def _load(self, name):
        self.loads += 1
        return ts.TableModel(TOKENS, lambda text: self.asked.append(text) or self.table(text))


def _mishap(kind, count, arguments):
    """Dies of a signal at the model's `count`th call, or can write only `count` bytes to a file."""
    calls = iter(range(1, sys.maxsize))

    def table(text):
        if kind.startswith("SIG") and next(calls) == count:
            if kind == "SIGSTOP":
                print("stopping", flush=True)
            os.kill(os.getpid(), getattr(signal, kind))
        return scrambled(text)

    if kind == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (count, count))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    generate.load_model = lambda name: ts.TableModel(TOKENS, table)
    return main(["generate", *arguments])


if __name__ == "__main__":
    sys.exit(_mishap(sys.argv[1], int(sys.argv[2]), sys.argv[3:]))
