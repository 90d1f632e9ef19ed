"""Times constraints on their own, and as the format of a JSON string.

It needs the `bench` extra. A step is one mask and one advance, on Llama 3's vocabulary. Each text
is written once by a new index, so first visits count. Times are those of the thread's processor.
With a budget, the text has ten tokens to spare.
"""

import json
import time

from llama_models.llama3.tokenizer import Tokenizer
from report import print_table

import tokensieve as ts

SPARE = 10

QUERY = (
    "SELECT c.name, SUM(o.price) AS total FROM customers AS c JOIN orders AS o ON o.owner = c.id "
    "WHERE c.city LIKE 'Saint Jean de la Ruelle%' AND o.price > 100 GROUP BY c.name "
    "HAVING COUNT(*) > 3 ORDER BY SUM(o.price) DESC LIMIT 10"
)
ROW = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "note": {"type": "string"}},
    "required": ["id", "note"],
    "additionalProperties": False,
}
ROWS = [{"id": 1742 + at, "note": "The mill wheel turns until dawn."} for at in range(4)]
CASES = {
    "A regex": (ts.Regex(r'([a-z]+,"[^"\n]*"\n)+'), 'mill,"The wheel turns until dawn."\n' * 6),
    "SQL": (ts.grammars.sql(), QUERY),
    "A schema": (ts.JsonSchema({"type": "array", "items": ROW}), json.dumps(ROWS)),
}


def measure(make, text, vocab, tokenizer):
    """The milliseconds of a compile, and the microseconds of a step under each budget."""
    tokens, mask, figures = tokenizer.encode(text, bos=False, eos=False), vocab.new_mask(), []
    for max_tokens in (None, 10_000, len(tokens) + 1 + SPARE):
        start = time.thread_time()
        matcher = ts.compile(make(), vocab).matcher(max_tokens)
        compiled = time.thread_time()
        for token in tokens:
            matcher.fill_mask(mask)
            assert matcher.advance(token)
        figures.append(f"{(time.thread_time() - compiled) / len(tokens) * 1e6:.0f}")
        if max_tokens is None:
            figures.insert(0, f"{(compiled - start) * 1e3:.1f}")
    return figures


def main():
    tokenizer = Tokenizer.get_instance()
    vocab = ts.Vocabulary.from_tiktoken(tokenizer.model)
    schema = {"properties": {"text": {"type": "string", "format": "f"}}, "required": ["text"]}
    rows = []
    for name, (inner, text) in CASES.items():
        rows.append([f"{name}, alone", *measure(lambda it=inner: it, text, vocab, tokenizer)])
        whole = lambda it=inner: ts.JsonSchema(schema, formats={"f": it})  # noqa: E731
        document = json.dumps({"text": text})
        rows.append([f"{name}, in JSON", *measure(whole, document, vocab, tokenizer)])
    header = ["Constraint", "Compile, ms", "Step, µs", "Ample budget", "Tight budget"]
    print_table(["llama-models"], header, rows)


if __name__ == "__main__":
    main()
