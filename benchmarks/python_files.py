"""Follows Python's standard library through the masks of the `python.lark` that ships with Lark.

It needs the `bench` extra. Each file is split by the Llama 3 tokenizer, and a step is one mask and
one advance. Lark's own parser judges each file that the masks stop. Mutants are the
smaller files with one line damaged, kept if Python refuses them.
"""

import ast
import random
import sysconfig
import time
from collections import Counter
from importlib.resources import files
from pathlib import Path

import lark
from lark.indenter import PythonIndenter
from llama_models.llama3.tokenizer import Tokenizer

import tokensieve as ts

FILES = 250
MUTANTS = 300
MOST_MUTATED_CHARS = 6000
DAMAGE = ["(", ")", "]", ":", " = =", " if ", "'", ",,", "$", "\n   "]


def sources():
    root = Path(sysconfig.get_path("stdlib"))
    paths = [*sorted(root.glob("*.py")), *sorted(root.glob("[a-h]*/*.py"))]
    paths = [path for path in paths if path.parent.name != "encodings"]
    return [path.read_text(encoding="utf-8") + "\n" for path in paths[:FILES]]


def mutants(texts):
    rng, texts = random.Random(0), [text for text in texts if 1 < len(text) < MOST_MUTATED_CHARS]
    while True:
        text = rng.choice(texts)
        at = rng.randrange(len(text) - 1)
        mutant = text[:at] + rng.choice([*DAMAGE, ""]) + text[at + rng.choice([0, 1]) :]
        try:
            ast.parse(mutant)
        except SyntaxError:
            yield mutant


def main():
    grammar = (files("lark") / "grammars" / "python.lark").read_text(encoding="utf-8")
    parser = lark.Lark(grammar, parser="lalr", start="file_input", postlex=PythonIndenter())
    encoding = Tokenizer.get_instance().model
    vocab = ts.Vocabulary.from_tiktoken(encoding, eos_token_ids=[128_001])
    index = ts.compile(ts.Lark(grammar, start="file_input", indent=True), vocab)
    mask, counts = vocab.new_mask(), Counter()
    bits = memoryview(mask).cast("B")

    def is_admitted(text):
        matcher, tokens = index.matcher(), encoding.encode_ordinary(text)
        began, steps = time.perf_counter(), 0
        for token in tokens:
            matcher.fill_mask(mask)
            if not (bits[token >> 3] >> (token & 7) & 1 and matcher.advance(token)):
                break
            steps += 1
        counts.update(seconds=time.perf_counter() - began, steps=steps)
        return steps == len(tokens) and matcher.is_complete

    def lark_accepts(text):
        try:
            parser.parse(text)
        except (lark.LarkError, AssertionError):
            return False
        return True

    texts = sources()
    stopped = [text for text in texts if not is_admitted(text)]
    print(f"files admitted: {len(texts) - len(stopped)} of {len(texts)}")
    print(f"stopped, though Lark accepts them: {sum(map(lark_accepts, stopped))}")
    print(f"steps: {counts['steps']}, mean {1e6 * counts['seconds'] / counts['steps']:.1f} µs")
    damaged = [text for _, text in zip(range(MUTANTS), mutants(texts), strict=False)]
    passed = [text for text in damaged if is_admitted(text)]
    print(f"mutants stopped: {MUTANTS - len(passed)} of {MUTANTS}")
    print(f"admitted, though Lark refuses them: {sum(not lark_accepts(text) for text in passed)}")


if __name__ == "__main__":
    main()
