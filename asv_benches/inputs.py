"""The vocabulary, constraints and texts that the benchmarks share."""

import base64
import functools
import importlib.util
import json
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import NamedTuple

import tokensieve as ts

SIZE = 128_256
END = 128_001


@functools.cache
def llama_tokens(model: str = "llama3") -> list[bytes]:
    """The text tokens, commonest first, so that the first of them are a smaller vocabulary."""
    # Importing the package would load far more than the one file that is needed.
    package = importlib.util.find_spec("llama_models").submodule_search_locations[0]
    lines = Path(package, model, "tokenizer.model").read_bytes().splitlines()
    return [base64.b64decode(line.split()[0]) for line in lines]


def new_vocabulary() -> ts.Vocabulary:
    """A vocabulary whose caches are empty."""
    return ts.Vocabulary(llama_tokens(), eos_token_ids=[END], size=SIZE)


def tokenize(text: str, table: list[bytes] | None = None) -> list[int]:
    """The longest matches. They come from a table of ours, so no cache under test is touched."""
    ids = {token: number for number, token in enumerate(table or llama_tokens())}
    data, tokens = text.encode(), []
    while data:
        length = next(n for n in range(min(len(data), 128), 0, -1) if data[:n] in ids)
        tokens.append(ids[data[:length]])
        data = data[length:]
    return tokens


def step_times(index: ts.Index, tokens: list[int], max_tokens: int | None = None) -> list[float]:
    """The seconds of each mask and advance along a matching text."""
    matcher, mask, clock = index.matcher(max_tokens), index.vocab.new_mask(), []
    mask.fill(0)
    for token in tokens:
        clock.append(perf_counter())
        matcher.fill_mask(mask)
        matcher.advance(token)
    clock.append(perf_counter())
    assert matcher.is_complete
    return [end - start for start, end in pairwise(clock)]


def warm_step(index: ts.Index, tokens: list[int], max_tokens: int | None = None) -> float:
    """The mean step of the best of many requests."""
    return min(fmean(step_times(index, tokens, max_tokens)) for _ in range(200))


class Case(NamedTuple):
    """A way to build a constraint, and a text that it matches."""

    constraint: Callable[[], ts.Constraint]
    text: str


def _json(schema: dict, value: object, **options: object) -> Case:
    source = json.dumps(schema)
    return Case(lambda: ts.JsonSchema(source, **options), json.dumps(value, ensure_ascii=False))


def _record(**properties: object) -> dict:
    return {"type": "object", "properties": properties, "required": list(properties)}


_STRING = {"type": "string"}
_LINE = _record(
    item={**_STRING, "maxLength": 60},
    quantity={"type": "integer", "minimum": 1, "maximum": 999},
    price={"type": "number", "minimum": 0, "multipleOf": 0.01},
)
_INVOICE = _record(
    number={**_STRING, "pattern": "^INV-[0-9]{6}$"},
    issued={**_STRING, "format": "date"},
    customer=_record(name=_STRING, email={**_STRING, "format": "email"}),
    status={"enum": ["draft", "sent", "paid"]},
    lines={"type": "array", "items": _LINE, "minItems": 1},
)
_AN_INVOICE = {
    "number": "INV-204817",
    "issued": "2024-02-29",
    "customer": {"name": "Zoë Okafor", "email": "zoe@example.com"},
    "status": "sent",
    "lines": [{"item": "Oak shelf, 80 cm", "quantity": n, "price": 24.5} for n in range(1, 6)],
}
_SHAPES = {
    "type": "array",
    "items": {
        "oneOf": [_record(radius={"type": "number"}), _record(width={"type": "number"})],
        "if": {"required": ["radius"]},
        "then": {"not": {"required": ["height"]}},
    },
}
_SOME_SHAPES = [{"radius": 2.5}, {"width": 3, "height": 4}] * 5
_LABELS = [f"aisle {aisle}, shelf {shelf}" for aisle in range(100) for shelf in range(10)]
_SENTENCE = "The ferry leaves the north quay at dawn, and returns before the tide turns. "
_QUERY = (
    "SELECT c.name, count(*) AS total FROM customers AS c JOIN orders AS o ON o.owner = c.id "
    "WHERE c.city LIKE 'St%' AND o.price > 2.5 GROUP BY c.name ORDER BY total DESC LIMIT 10"
)
_FUNCTION = """def totals(orders, limit=10):
    sums = {}
    for order in orders:  # the newest first
        if order.price > limit:
            sums[order.owner] = sums.get(order.owner, 0) + order.price
    return sorted(sums.items(), key=lambda item: -item[1])
"""
_LIST = r"""root ::= ("- " [A-Z] [^\n]{10,200} "\n")+"""

CASES = {
    "choice": Case(lambda: ts.Choice(_LABELS), _LABELS[-1]),
    "regex-phone": Case(lambda: ts.Regex(r"\(\d{3}\) \d{3}-\d{4}"), "(555) 010-4477"),
    "regex-prose": Case(lambda: ts.Regex(r"[\w ,.]{1,2000}"), _SENTENCE * 10),
    "json-invoice": _json(_INVOICE, _AN_INVOICE),
    "json-any-order": _json(_INVOICE, dict(reversed(_AN_INVOICE.items())), property_order="any"),
    "json-combinators": _json(_SHAPES, _SOME_SHAPES),
    "lark-json": Case(ts.grammars.json, json.dumps(_AN_INVOICE)),
    "lark-sql": Case(ts.grammars.sql, _QUERY),
    "lark-python": Case(ts.grammars.python, _FUNCTION * 3),
    "gbnf-list": Case(lambda: ts.Gbnf(_LIST), f"- {_SENTENCE}\n" * 10),
    "reasoning-then-json": Case(
        lambda: "<think>" + ts.Text(until="</think>", max_tokens=300) + _INVOICE,
        f"<think>{_SENTENCE * 5}</think>{json.dumps(_AN_INVOICE, ensure_ascii=False)}",
    ),
}
