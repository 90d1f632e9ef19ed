"""Deep, huge and self-repeating data, where Python reads it before or after the engine."""

import json
import subprocess
import sys
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tokensieve as ts
from tokensieve._constraints.json_text import from_json, to_json
from tokensieve._decoding.partial import partial_json

ON_A_SMALL_STACK = """
import sys, threading
from functools import reduce
import tokensieve as ts

def work():
    schema = reduce(lambda inner, _: {"items": inner}, range(4000), {"type": "integer"})
    text = "[" * 4000 + "7" + "]" * 4000
    core = lambda value: reduce(lambda inner, _: inner[0], range(4000), value)
    assert core(ts.JsonSchema(schema).parse(text)) == 7
    tag = ts.StructuralTag({"format": {"type": "json_schema", "json_schema": schema}})
    assert tag.matches(text) and not tag.matches(text.replace("7", "null"))
    tools = [{"name": "f", "parameters": {"properties": {"a": {"type": "array", **schema}}}}]
    for form, call in [
        ("hermes", '{"name": "f", "arguments": {"a": %s}}'),
        ("qwen_xml", "<function=f>\\n<parameter=a>\\n%s\\n</parameter>\\n</function>"),
    ]:
        (found,) = ts.Tools(tools, form).parse(f"<tool_call>\\n{call % text}\\n</tool_call>")
        assert core(found.arguments["a"]) == 7
    print("done")

sys.setrecursionlimit(int(sys.argv[1]))
threading.stack_size(256 * 1024)
threading.Thread(target=work).start()
"""


def nest(wrap, core, depth):
    return reduce(lambda inner, _: wrap(inner), range(depth), core)


@pytest.mark.parametrize("recursion_limit", ["1000", "1000000"])
def test_deep_data_needs_no_stack(recursion_limit):
    command = [sys.executable, "-c", ON_A_SMALL_STACK, recursion_limit]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "done\n", done.stderr[-1000:]


def test_a_deep_value_can_be_streamed():
    assert nest(lambda outer: outer[0], partial_json("[" * 3000 + '"a'), 3000) == "a"


def test_a_type_too_deep_to_hash_is_refused():
    with pytest.raises(ts.LimitError, match="recursion limit"):
        ts.JsonSchema(nest(lambda inner: list[inner], int, 200_000))


WORDS = st.text('[]{}"\\N ', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | st.just(0.5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(VALUES, st.sampled_from(["", "[", "]", "}", "[]", '"', ",", "1", "-", "\\"]), st.data())
def test_deep_json_is_read_and_written_as_the_standard_library_does(value, noise, data):
    def deep(core):
        return '[{"a":' * 60 + core + "}]" * 60

    core = json.dumps([value, value], separators=(",", ":"))
    assert to_json(nest(lambda inner: [{"a": inner}], [value, value], 60)) == deep(core)
    at = data.draw(st.integers(0, len(core)))
    text = deep(core[:at] + noise + core[at:])
    try:
        expected = json.loads(text)
    except json.JSONDecodeError:
        with pytest.raises(json.JSONDecodeError):
            from_json(text)
    else:
        assert from_json(text) == expected


def test_a_dict_that_doubles_at_each_level_is_refused():
    with pytest.raises(ts.LimitError, match="source_bytes"):
        ts.JsonSchema(nest(lambda inner: {"anyOf": [inner, inner]}, {}, 60))


def test_numbers_beyond_pythons_reach_are_limits():
    with pytest.raises(ts.LimitError, match="set_int_max_str_digits"):
        ts.JsonSchema(True, max_digits=None).parse("1" * 5000)
    with pytest.raises(ts.LimitError, match="exponent"):
        hash(ts.StructuralTag('{"format": {"type": "any_text"}, "n": 1e' + "9" * 30 + "}"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ts.StructuralTag({"format": {"type": nest(lambda inner: [inner] * 7, "a", 5)}}),
        lambda: ts.JsonSchema(True, whitespace=[["😀" * 500] * 9] * 9),
        lambda: ts.JsonSchema({"enum": [{10**5000}]}),
        lambda: ts.Regex("a").repeat(10**5000),
    ],
)
def test_a_message_about_a_huge_value_is_short(make):
    with pytest.raises(ts.ConstraintError) as caught:
        make()
    assert len(str(caught.value).encode()) < 1000
