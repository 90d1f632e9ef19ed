"""Compares the last thousand steps of a 100,000-token output with the first thousand.

It needs the `bench` extra. A step is one mask and one advance, on Llama 3's vocabulary. Each text
repeats one unit, so both ends hold the same tokens. An earlier matcher has read a short text, so
that the first steps do not pay for first visits. Times are medians of five runs.
"""

import json
import statistics
import time

from llama_models.llama3.tokenizer import Tokenizer
from report import print_table

import tokensieve as ts

TOKENS = 100_000
WINDOW = 1000
RUNS = 5

ROW = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "note": {"type": "string", "maxLength": 80}},
    "required": ["id", "note"],
}
TREE = {"type": "array", "prefixItems": [ROW, {"$ref": "#"}]}
RECORD = json.dumps({"id": 1742, "note": "The mill wheel turns until dawn."})
QUERY = "SELECT c.name, SUM(o.price) FROM customers AS c JOIN orders AS o ON o.owner = c.id"


def cases():
    """Each name, constraint and function from a number of units to the start of a text."""
    yield "JSON, a long array", {"items": ROW}, lambda n: "[" + f"{RECORD}, " * n
    yield "JSON, ever deeper", TREE, lambda n: f"[{RECORD}, " * n
    keyed = {"additionalProperties": ROW}
    yield (
        "JSON, distinct keys",
        keyed,
        lambda n: "{" + "".join(f'"{10**5 + i}": {RECORD}, ' for i in range(n)),
    )
    yield "SQL, a long union", ts.grammars.sql(), lambda n: f"{QUERY} UNION " * n
    yield "SQL, ever deeper", ts.grammars.sql(), lambda n: f"{QUERY} WHERE c.id IN (" * n


def microseconds(matcher, tokens, mask):
    began = time.thread_time()
    for token in tokens:
        matcher.fill_mask(mask)
        if not matcher.advance(token):
            raise AssertionError("the text does not match")
    return (time.thread_time() - began) / len(tokens) * 1e6


def rows():
    encoding = Tokenizer.get_instance().model
    vocab = ts.Vocabulary.from_tiktoken(encoding)
    mask = vocab.new_mask()
    for name, constraint, text in cases():
        tokens, ends = encoding.encode(text(TOKENS // 10))[:TOKENS], []
        for _ in range(RUNS):
            index = ts.compile(constraint, vocab)
            microseconds(index.matcher(), tokens[:200], mask)
            matcher = index.matcher()
            parts = tokens[:WINDOW], tokens[WINDOW:-WINDOW], tokens[-WINDOW:]
            ends.append([microseconds(matcher, part, mask) for part in parts][::2])
        first, last = map(statistics.median, zip(*ends, strict=True))
        yield name, f"{first:.1f}", f"{last:.1f}", f"{last / first:.2f}"


if __name__ == "__main__":
    print_table(["numpy"], ["Output", "First, µs", "Last, µs", "Ratio"], rows())
