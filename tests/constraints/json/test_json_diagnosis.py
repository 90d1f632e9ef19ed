"""Explanations and examples for random schemas, against a validator and a matcher."""

import random

import pytest
from json_random import random_schema, random_value
from json_support import dump, oracle

import tokensieve as ts


@pytest.mark.parametrize("order", ["schema", "any"])
def test_random_schemas(order, byte_vocab):
    rng, rejected = random.Random(order), 0
    for source in (random_schema(rng) for _ in range(400)):
        try:
            schema = ts.JsonSchema(source, property_order=order)
            index = ts.compile(schema, byte_vocab)
        except ts.ConstraintError:
            continue
        is_valid, examples = oracle(source), schema.examples(4)
        assert all(schema.matches(text) and is_valid(text) for text in examples), source
        for text in [dump(random_value(rng)) for _ in range(6)] + [t[:-1] for t in examples]:
            data = text.encode()
            why, viable = schema.explain(data), index.matcher().validate(list(data))
            assert why.ok == schema.matches(data)
            if not why.ok:
                rejected += 1
                assert (why.offset, why.incomplete) == (viable, viable == len(data))
                assert why.path is not None
                assert why.expected != "nothing", (source, text)
                assert not any(note.startswith("Only") for note in why.notes) or is_valid(text)
    assert rejected > 1000
