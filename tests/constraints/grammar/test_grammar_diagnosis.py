"""Explanations and examples for random and rich grammars, against a plain parser and a matcher."""

import random

import pytest
from random_grammars import Earley, random_rules, written
from rich_constraints import CONSTRAINTS

import tokensieve as ts


@pytest.mark.parametrize("gap", [None, " "])
def test_random_grammars(gap):
    rng = random.Random(9)
    for _ in range(40):
        rules = random_rules(rng)
        if (oracle := Earley(rules, gap)).is_empty:
            continue
        source = written(rules, is_lark=gap is not None)
        grammar = ts.Gbnf(source) if gap is None else ts.Lark(source + '%ignore " "', lexer="exact")
        examples = grammar.examples(3)
        # Some of these grammars are too ambiguous for a long text.
        assert all(grammar.matches(example) for example in examples if len(example) < 50)
        for text in [*examples, *("".join(rng.choices("abc ", k=4)) for _ in range(4))]:
            # The oracle knows three letters.
            text = "".join(char if char in "abc " else "a" for char in text[:8])
            charts = [oracle.after(oracle.start(), text[:n]) for n in range(len(text) + 1)]
            why = grammar.explain(text)
            assert why.ok == (charts[-1] is not None and oracle.is_complete(charts[-1]))
            if not why.ok:
                assert why.offset == len(list(filter(None, charts))) - 1, (source, text)
                assert why.path is not None
                assert why.expected != "nothing", (source, text)


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_rich_constraints(name):
    constraint, rng = CONSTRAINTS[name](), random.Random(name)
    for text in constraint.examples(5):
        assert constraint.matches(text)
        at = rng.randint(0, len(text))
        broken = text[:at] + rng.choice("?}x ")
        why = constraint.explain(broken)
        assert why.ok == constraint.matches(broken)
        assert why.ok or (why.offset >= at and why.expected != "nothing"), broken
