"""Counts how well `explain` and `examples` do on real schemas.

    python benchmarks/diagnosis.py maskbench.jsonl.xz

Each line of the file has an "id", a schema as text in "source", and invalid instances in "reject".
An explanation passes if it names a place and an expectation in under 1 kB, and its offset is where
a matcher stops. An example passes if an independent validator accepts it. Failures go to standard
error, and make the exit status 1.
"""

import argparse
import json
import lzma
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import jsonschema
import jsonschema_rs
import referencing
from report import print_table

import tokensieve as ts

BYTES = ts.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<end>"], eos_token_ids=[256])


def refuse(uri: str) -> NoReturn:
    raise LookupError(uri)


def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def validator(source: str) -> Callable[[str], bool]:
    """jsonschema-rs with exact numbers, or jsonschema for a schema that it cannot read."""
    schema = json.loads(source)
    try:
        judge = jsonschema_rs.validator_for(schema, validate_formats=True, retriever=refuse)
        number: Any = Decimal
    except ValueError:
        judge = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
        number = float
    return lambda text: judge.is_valid(
        json.loads(text, object_pairs_hook=distinct, parse_float=number)
    )


def is_explained(why: ts.Explanation, index: ts.Index, text: str) -> bool:
    viable = text.encode()[: index.matcher().validate(list(text.encode()))].decode(errors="ignore")
    return (
        not why.ok
        and why.offset == len(viable)
        and why.path is not None
        and why.expected not in ("", "nothing")
        and len(str(why).encode()) < 1000
    )


def verdicts(entry: dict[str, Any], n: int, seconds: Counter[str]) -> Iterator[tuple[str, str]]:
    """The name of a count for each thing tried, with details if that is a failure."""
    try:
        schema = ts.JsonSchema(entry["source"])
        index = ts.compile(schema, BYTES)
    except ts.ConstraintError:
        yield "schemas refused", ""
        return
    yield "schemas compiled", ""
    for text in entry["reject"]:
        start = time.process_time()
        why = schema.explain(text)
        seconds["instances explained"] += time.process_time() - start
        if is_explained(why, index, text):
            yield "instances explained", ""
        else:
            yield "instances not explained", str(why)
    start = time.process_time()
    examples = schema.examples(n)
    seconds["examples valid"] += time.process_time() - start
    is_valid = validator(entry["source"])
    for text in examples:
        if schema.matches(text) and is_valid(text):
            yield "examples valid", ""
        else:
            yield "examples invalid", text[:2000]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("-n", type=int, default=5, help="examples for each schema")
    parser.add_argument("--every", type=int, default=1, help="take only each so-manyth schema")
    arguments = parser.parse_args()

    failures = ["instances not explained", "examples invalid", "errors"]
    counts: Counter[str] = Counter()
    seconds: Counter[str] = Counter()
    with lzma.open(arguments.data, "rt", encoding="utf-8") as lines:
        for entry in map(json.loads, islice(lines, 0, None, arguments.every)):
            try:
                found = list(verdicts(entry, arguments.n, seconds))
            except ts.Error as error:
                found = [("errors", repr(error))]
            for name, details in found:
                counts[name] += 1
                if name in failures:
                    print(f"{entry['id']}: {name}: {details}", file=sys.stderr)

    names = ["schemas compiled", "schemas refused", "instances explained", "examples valid"]
    means = {name: f"{1000 * total / max(counts[name], 1):.2f}" for name, total in seconds.items()}
    rows = [(name, counts[name], means.get(name, "")) for name in names + failures]
    print_table(["jsonschema-rs", "jsonschema"], ["What", "Count", "Mean CPU ms"], rows)
    return int(any(counts[name] for name in failures))


if __name__ == "__main__":
    sys.exit(main())
