"""The parts of a structural tag, of a list of tools and of a stored index share one budget."""

from contextlib import suppress
from decimal import Decimal
from functools import reduce
from typing import Annotated

import pydantic
import pytest

import tokensieve as ts

VOCAB = ts.Vocabulary([bytes([byte]) for byte in range(256)] + [b""], eos_token_ids=[256])


def leave_room_for_just(make):
    """Sets `compile_work` to at most twice what `make` needs."""
    for power in range(10, 30):
        ts.set_limits(compile_work=2**power)
        with suppress(ts.LimitError):
            make()
            return
    pytest.fail("it fits in no budget")


def pattern(i):
    return f"a[ab]{{7}}{i}$"


def sequence(*elements):
    return ts.StructuralTag({"format": {"type": "sequence", "elements": elements}})


def regexes(ids):
    return sequence(*({"type": "regex", "pattern": f".*(?<=a.{{7}}){i}"} for i in ids))


def texts(ids):
    return sequence(*({"type": "any_text", "excludes": [str(i)], "max_chars": 9} for i in ids))


def tools(ids):
    schemas = {i: {"properties": {"a": {"pattern": pattern(i)}}} for i in ids}
    return ts.Tools([{"name": f"f{i}", "parameters": schema} for i, schema in schemas.items()])


def parameters(ids):
    properties = {f"p{i}": {"type": "string", "pattern": pattern(i)} for i in ids}
    return ts.Tools([{"name": "f", "parameters": {"properties": properties}}], "qwen_xml")


@pytest.mark.parametrize("make", [regexes, texts, tools, parameters])
def test_parts_that_each_fit_do_not_fit_together(make):
    leave_room_for_just(lambda: make([100]))
    with pytest.raises(ts.LimitError, match="compile_work") as caught:
        make(range(100, 150))
    assert caught.value.location or make is texts, "it names the part in which the budget ran out"
    assert make([100]) == make([100]), "the budget ends with the constraint that it was for"


def test_a_large_list_has_a_budget_in_proportion():
    def has_last(padding):
        schema = {"description": " " * padding, "properties": {"a": {"type": "integer"}}}
        listed = ts.Tools([{"name": f"f{i}", "parameters": schema} for i in range(200)])
        return listed.matches('<tool_call>{"name": "f199", "arguments": {}}</tool_call>')

    leave_room_for_just(lambda: has_last(0))
    ts.set_limits(compile_work=ts.get_limits()["compile_work"] // 2)
    with pytest.raises(ts.LimitError, match="compile_work"):
        has_last(0)
    assert has_last(2000)


def test_a_pattern_that_many_tools_use_is_paid_for_once():
    def listed(count):
        schemas = [{"properties": {f"a{i}": {"pattern": "a[ab]{10}$"}}} for i in range(count)]
        return ts.Tools([{"name": f"f{i}", "parameters": s} for i, s in enumerate(schemas)])

    leave_room_for_just(lambda: listed(1))
    ts.set_limits(compile_work=2 * ts.get_limits()["compile_work"])
    assert listed(10).matches('<tool_call>{"name": "f9", "arguments": {}}</tool_call>')


def test_a_part_earns_one_budget_however_many_paths_lead_to_it():
    def doubled(levels):
        part = ts.Choice([f"{i:05}" for i in range(6000)])
        return reduce(lambda x, _: (x | "q") + (x | "r"), range(levels), part)

    few, many = doubled(1), doubled(10)
    leave_room_for_just(lambda: ts.compile(few, VOCAB))
    with pytest.raises(ts.LimitError, match="compile_work"):
        ts.compile(many, VOCAB)


def test_a_stored_index(tmp_path):
    parts = [ts.Regex(f".*(?<=a.{{7}}){i}") for i in range(100, 130)]
    whole = reduce(lambda a, b: a + b, parts).repeat(0, 0) + "a"
    ts.compile(whole, VOCAB).save(tmp_path / "index")
    leave_room_for_just(lambda: ts.Regex(parts[0].pattern))
    with pytest.raises(ts.LimitError, match="compile_work"):
        ts.Index.load(tmp_path / "index", VOCAB)


def test_xml_alternatives_that_double_with_each_parameter_are_refused():
    properties = {f"{side}{n}": {} for side in "ab" for n in range(40)}
    pairs = {f"a{n}": [f"b{n}"] for n in range(40)}
    schema = {"properties": properties, "dependentRequired": pairs}
    with pytest.raises(ts.LimitError, match="compile_work"):
        ts.Tools([{"name": "f", "parameters": schema}], "qwen_xml")


def test_many_xml_parameters_fit_in_the_default_budget():
    described = {"type": "integer", "description": "A number. " * 8}
    properties = {f"p{i}": {**described, "maximum": i} for i in range(500)}
    wide = ts.Tools([{"name": "f", "parameters": {"properties": properties}}], "qwen_xml")
    text = "<tool_call><function=f><parameter=p7>%d</parameter></function></tool_call>"
    assert wide.matches(text % 7)
    assert not wide.matches(text % 8)


@pytest.mark.parametrize(
    ("tp", "reason"),
    [
        (lambda: reduce(lambda inner, _: tuple[inner, inner], range(60), int), "repeats"),
        (lambda: Annotated[Decimal, pydantic.Field(gt=Decimal("1e99999999"))], "digits"),
    ],
)
def test_a_short_type_that_stands_for_a_vast_one_is_refused(tp, reason):
    with pytest.raises(ts.LimitError, match=reason):
        ts.JsonSchema(tp())
