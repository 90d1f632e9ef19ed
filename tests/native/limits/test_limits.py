"""Each limit admits its own value, refuses one more by name, and can be moved."""

import itertools
import json
import pickle
import subprocess
import sys
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType
from typing import Literal

import jsonschema
import pytest

import tokensieve as ts


def names(n):
    return [f"n{i}" for i in range(n)]


def nested_schema(n):
    return '{"items":' * n + "{}" + "}" * n


ANY_TEXT = '{"format":{"type":"any_text"}}'
SIZED = [
    ("source_bytes", lambda n: ts.JsonSchema("true".ljust(n))),
    ("source_bytes", lambda n: ts.Regex("a" * n)),
    ("source_bytes", lambda n: ts.Choice(["a" * (n - 1), "b"])),
    ("source_bytes", lambda n: ts.Lark('start: "a"'.ljust(n))),
    ("source_bytes", lambda n: ts.Gbnf('root ::= "a"'.ljust(n))),
    ("source_bytes", lambda n: ts.StructuralTag(ANY_TEXT.ljust(n))),
    ("enum_values", lambda n: ts.JsonSchema({"enum": names(n)})),
    ("enum_values", lambda n: ts.Choice(names(n))),
    ("properties", lambda n: ts.JsonSchema({"properties": dict.fromkeys(names(n), True)})),
    ("tools", lambda n: ts.Tools([{"name": name} for name in names(n)])),
    ("rules", lambda n: ts.Lark("\n".join(f'{name}: "a"' for name in names(n)), start="n0")),
    ("rules", lambda n: ts.Gbnf("\n".join(f'{name} ::= "a"' for name in names(n)), start="n0")),
    ("nesting", lambda n: ts.JsonSchema(nested_schema(n))),
    ("nesting", lambda n: ts.JsonSchema('{"const":' + "[" * n + "1" + "]" * n + "}")),
    ("nesting", lambda n: ts.JsonSchema({"pattern": "(" * n + "a" + ")" * n})),
    ("nesting", lambda n: ts.Regex("(" * n + "a" + ")" * n)),
    ("nesting", lambda n: ts.Lark("start: " + "(" * n + '"a"' + ")" * n)),
    ("nesting", lambda n: ts.Gbnf("root ::= " + "(" * n + '"a"' + ")" * n)),
]


@pytest.mark.parametrize(("limit", "make"), SIZED)
def test_a_limit_is_exact_and_moves_both_ways(limit, make):
    for most in (40, 41, 40):
        ts.set_limits(**{limit: most})
        make(most)
        with pytest.raises(ts.LimitError, match=f"{limit}={most} "):
            make(most + 1)


@pytest.mark.parametrize(("limit", "make"), SIZED)
@pytest.mark.parametrize("around", [lambda part: part, lambda part: ("a" + part).repeat()])
def test_what_was_read_before_is_held_to_a_limit_of_one_compile(limit, make, around, byte_vocab):
    ts.compile(around(make(40)), byte_vocab, limits={limit: 40})
    with pytest.raises(ts.LimitError, match=f"{limit}=40 "):
        ts.compile(around(make(41)), byte_vocab, limits={limit: 40})


@pytest.mark.parametrize("source", [{"enum": ["a", "b", "c"]}, Literal["a", "b", "c"]])
def test_limits_of_one_compile_lie_over_the_default(source, byte_vocab):
    with pytest.raises(ts.LimitError, match="enum_values=2 "):
        ts.compile(source, byte_vocab, limits=MappingProxyType({"enum_values": 2}))
    ts.compile(source, byte_vocab)
    ts.set_limits(enum_values=2)
    ts.compile(source, byte_vocab, limits={"enum_values": 3})
    with pytest.raises(ts.LimitError, match="enum_values=2 "):
        ts.compile(source, byte_vocab, limits={"rules": 3})


def test_limits_of_one_compile_do_not_reach_other_threads(byte_vocab):
    seen = []

    class Schema(UserDict):
        def items(self):
            with ThreadPoolExecutor() as pool:
                seen.append(pool.submit(ts.get_limits).result())
            return super().items()

    ts.compile(Schema(type="null"), byte_vocab, limits={"rules": 1})
    assert seen == [ts.get_limits()]


def test_the_manual_gives_every_limit_with_its_default():
    page = (Path(__file__).parents[3] / "docs/reference/limits.md").read_text(encoding="utf-8")
    for name, value in ts.get_limits().items():
        assert f"| `{name}` | {value:,} " in page


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        ({"depth": 5}, TypeError),
        ({"rules": 1.5}, TypeError),
        ({"rules": True}, TypeError),
        ({"rules": 0}, ValueError),
        ({"rules": 2**70}, ValueError),
    ],
)
def test_a_bad_limit_changes_none(bad, error, byte_vocab):
    before = ts.get_limits()
    with pytest.raises(error):
        ts.set_limits(nesting=7, **bad)
    with pytest.raises(error):
        ts.compile(True, byte_vocab, limits=bad)
    assert ts.get_limits() == before


def fits(schema, budget):
    ts.set_limits(compile_work=budget)
    try:
        ts.JsonSchema(schema)
    except ts.LimitError as error:
        return f"compile_work={budget} " not in str(error)
    return True


def test_the_budget_does_not_depend_on_what_is_cached():
    def schema(letter):
        return {"pattern": f"[{letter}z]*{letter}[{letter}z]{{9}}$"}

    # Each letter is a pattern that no cache holds, and all take the same work.
    letters, low, high = iter("αβγδεζηθικλμνξπρστυφχψωжзи"), 1, 2**24
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if fits(schema(next(letters)), middle) else (middle + 1, high)
    assert 1000 < low < 2**24
    cached = schema(next(letters))
    assert [fits(cached, budget) for budget in (low, low - 1, low)] == [True, False, True]


def test_a_pattern_is_paid_for_once():
    hard = {"pattern": "[ab]*a[ab]{9}$"}
    assert fits({"properties": dict.fromkeys(names(1000), hard)}, 2**24)


def test_compiling_has_a_budget_too_and_can_be_tried_again(byte_vocab):
    grammar = ts.grammars.sql()
    ts.set_limits(compile_work=1000)
    with pytest.raises(ts.LimitError, match="compile_work"):
        ts.compile(grammar, byte_vocab)
    ts.set_limits(compile_work=10**9)
    assert ts.compile(grammar, byte_vocab).matcher().advance_text("SELECT 1")


@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        (ts.Lark('start: start start | "(" start ")" | "a"'), "a" * 300),
        (ts.JsonSchema({"uniqueItems": True}), json.dumps([[n] for n in range(50)])),
    ],
)
def test_a_step_past_its_limit_leaves_the_matcher_usable(constraint, text, byte_vocab):
    matcher = ts.compile(constraint, byte_vocab, limits={"step_work": 5000}).matcher()
    before = matcher.allowed_tokens().tolist()
    with pytest.raises(ts.StepLimitError, match="step_work=5000 "):
        matcher.advance_text(text)
    assert matcher.allowed_tokens().tolist() == before
    assert matcher.advance_text(text[0])


def test_an_index_keeps_its_limits_but_does_not_store_them(byte_vocab, tmp_path):
    grammar, text = ts.Lark('start: start start | "a"'), "a" * 60
    strict = ts.compile(grammar, byte_vocab, limits={"step_work": 5000})
    usual = ts.compile(grammar, byte_vocab)
    strict.save(tmp_path / "strict")
    for index in pickle.loads(pickle.dumps(strict)), ts.Index.load(tmp_path / "strict", byte_vocab):
        assert index.matcher().advance_text(text)
    ts.set_limits(step_work=5000)
    assert usual.matcher().advance_text(text)
    for index in strict, ts.compile(grammar, byte_vocab), pickle.loads(pickle.dumps(usual)):
        with pytest.raises(ts.StepLimitError):
            index.matcher().advance_text(text)


def test_a_refusal_is_not_remembered():
    schema = ts.JsonSchema({"type": "object", "required": ["a"], "not": {"required": ["b"]}})
    ts.set_limits(step_work=1)
    with pytest.raises(ts.StepLimitError):
        schema.matches('{"a":1}')
    ts.set_limits(step_work=10**9)
    assert schema.matches('{"a":1}')


def test_each_example_has_a_budget_of_its_own():
    small, huge = (ts.JsonSchema({"type": "object", "minProperties": n}) for n in (3, 10**6))
    ts.set_limits(compile_work=100_000)
    assert len(set(small.examples(2000))) == 2000
    with pytest.raises(ts.LimitError, match="compile_work"):
        huge.examples(1)


def test_a_runaway_number_is_explained():
    assert ts.JsonSchema({"type": "integer"}).explain("1" * 10**6).offset == 40


def test_many_rules_that_each_lead_to_all_are_not_ambiguous(byte_vocab):
    words = names(2000)
    rules = "".join(f'{word}: "{word}=" start? ";"\n' for word in words)
    index = ts.compile(ts.Lark(f'start: ({"|".join(words)})+\n{rules}%ignore " "'), byte_vocab)
    matcher = index.matcher()
    for byte in b"n7= n1999=; ;":
        assert byte in matcher.allowed_tokens()
        assert matcher.advance(byte)
    assert set(matcher.allowed_tokens()) == {*b" n", 256}


def test_a_pattern_with_endless_states_starts_afresh_and_old_matchers_go_on(byte_vocab):
    index = ts.compile(ts.Regex("a{0,1000000}b"), byte_vocab)
    old = index.matcher()
    assert old.advance_text("a" * 999_999)
    grown = index._memory()
    new = index.matcher()
    assert index._memory() < grown / 100
    for matcher, allowed in ((old, b"b"), (new, b"ab")):
        assert matcher.advance_text("a")
        assert bytes(matcher.allowed_tokens().tolist()) == allowed


MOST = 2**32 - 1


@pytest.mark.parametrize(
    ("make", "start"),
    [
        (lambda: {"type": "array", "minItems": MOST}, "[1,2"),
        (lambda: {"type": "array", "minContains": MOST, "contains": {"type": "null"}}, "[1,null"),
        (lambda: {"type": "array", "minItems": MOST, "uniqueItems": True}, "[1,2"),
        (lambda: {"type": "object", "minProperties": MOST}, '{"a":1'),
        (lambda: {"type": "string", "pattern": "^a+$", "minLength": MOST}, '"aa'),
        (lambda: ts.Regex(f"a{{{MOST}}}"), "aa"),
        (lambda: ts.Gbnf(f'root ::= ("(" root? ")"){{{MOST}}}'), "()()"),
        (lambda: ts.Lark(f'start: ("(" start? ")")~{MOST}'), "()()"),
        (lambda: ts.JsonSchema(True).repeat(MOST, MOST, ";"), "1;2"),
    ],
)
def test_bounds_are_counters(make, start, byte_vocab):
    matcher = ts.compile(make(), byte_vocab).matcher()
    assert matcher.advance_text(start)
    allowed = set(matcher.allowed_tokens())
    assert allowed
    assert not allowed & {*b'"]}', 256}


@pytest.mark.parametrize("items", [True, {"const": 1}])
@pytest.mark.parametrize("bounds", [{}, {"maxItems": 11}, {"minItems": 12, "maxItems": 12}])
@pytest.mark.parametrize("most", [10, 11, 12])
def test_many_matches_are_planned_exactly(items, bounds, most, byte_vocab):
    schema = {"type": "array", "prefixItems": [{"const": 0}], "items": items, **bounds}
    schema |= {"contains": {"const": 1}, "minContains": 10, "maxContains": most}
    validator = jsonschema.Draft202012Validator(schema)

    def can_finish(start):
        ends = itertools.product(range(13), range(3))
        return any(validator.is_valid(start + [1] * ones + [0] * zeros) for ones, zeros in ends)

    if not can_finish([0]):
        with pytest.raises(ts.ConstraintError, match="no value"):
            ts.compile(schema, byte_vocab)
        return
    index = ts.compile(schema, byte_vocab)
    for start in ([0, 1], [0, 0], [0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]):
        text = json.dumps(start).removesuffix("]") + ","
        assert index.matcher().advance_text(text) == can_finish(start)


def test_depth_overflows_no_stack():
    script = Path(__file__).with_name("depth_cases.py")
    done = subprocess.run([sys.executable, script, "4094", "3000"], capture_output=True, text=True)
    assert done.stdout.endswith("all followed\n"), done.stdout[-100:] + done.stderr[-1000:]
