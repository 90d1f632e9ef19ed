"""Styles of arguments: what templates write is read back, and what masks allow is valid."""

import itertools
import json
import random
import string
from typing import Annotated, Any
from xml.sax.saxutils import escape

import jsonschema
import pytest
from support.walking import admits, vocabulary, walks

import tokensieve as ts


def text(before, after, **more):
    return {"types": ["string"], "as": "text", "before": before, "after": after, **more}


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def flat(template, other=dumps, separator=""):
    """Writes each member by `template`, in which `is_text` says whether the value is a string."""

    def field(key, value):
        is_text = isinstance(value, str)
        return template.format(k=key, v=value if is_text else other(value), is_text=dumps(is_text))

    return lambda arguments: separator.join(itertools.starmap(field, arguments.items()))


def qwen(value):
    return dumps(value) if isinstance(value, list | dict) else str(value)


def cdata(arguments):
    def wrapped(value):
        is_marked = isinstance(value, str) and {*value} & {*"<&\n"}
        return f"<![CDATA[{value}]]>" if is_marked else value

    return "".join(f'<param name="{key}">{wrapped(it)}</param>' for key, it in arguments.items())


def gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{gemma(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(gemma, value)) + "]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else dumps(value)


def cohere(value):
    pairs = value.items() if isinstance(value, dict) else ((None, it) for it in value)
    written = ""
    for key, it in pairs:
        kind = {str: "raw", dict: "dict", list: "list"}.get(type(it), "json")
        body = {"raw": str, "json": dumps}.get(kind, cohere)(it)
        name = "" if key is None else f' name="{escape(key)}"'
        written += f'<cofl:value{name} type="{kind}">{body}</cofl:value>'
    return written


def minimax_m3(value):
    if not isinstance(value, dict | list):
        return value if isinstance(value, str) else dumps(value)
    pairs = value.items() if isinstance(value, dict) else (("item", it) for it in value)
    return "".join(f"]<]minimax[>[<{k}>{minimax_m3(it)}]<]minimax[>[</{k}>" for k, it in pairs)


def kimi(arguments):
    kinds = {str: "string", bool: "boolean", list: "array", dict: "object", type(None): "null"}
    return "".join(
        f'<|open|>argument key="{escape(key)}" type="{kinds.get(type(it), "number")}"<|sep|>'
        f"{it if isinstance(it, str) else dumps(it)}<|close|>argument<|sep|>"
        for key, it in arguments.items()
    )


def keywords(spell):
    return lambda arguments: ", ".join(f"{key}={spell(it)}" for key, it in arguments.items())


KEYWORDS = {"after_key": "=", "separator": ", ", "forms": [{"as": "python"}]}
UNESCAPED = {**KEYWORDS, "followed_by": ")", "forms": [text('"', '"'), {"as": "python"}]}
UNQUOTED = {**UNESCAPED, "forms": [text("", ""), {"as": "python"}]}
CDATA = {
    "before_key": '<param name="',
    "after_key": '">',
    "forms": [
        text("", "</param>"),
        text("<![CDATA[", "]]></param>"),
        {"as": "python", "after": "</param>"},
    ],
}
ENTITIES = {
    "before_key": "<p ",
    "after_key": ">",
    "separator": "\n",
    "forms": [
        text("", "</p>", escapes={"&": "&amp;", "<": "&lt;", ">": "&gt;"}),
        {"after": "</p>"},
    ],
}
DSML = '<｜DSML｜parameter name="{k}" string="{is_text}">{v}</｜DSML｜parameter>'

# Each style, with a writer that knows nothing of the product.
STYLES = {
    "indented": ("json", lambda arguments: json.dumps(arguments, indent=4)),
    "repr": ("python", repr),
    "qwen": ("qwen3_coder", flat("<parameter={k}>\n{v}\n</parameter>\n", qwen)),
    "glm": ("glm_xml", flat("<arg_key>{k}</arg_key>\n<arg_value>{v}</arg_value>\n")),
    "deepseek": ("deepseek_xml", flat(DSML, separator="\n")),
    "kimi": ("kimi_k3_xml", kimi),
    "cohere": ("cohere_xml", cohere),
    "minimax_m3": ("minimax_m3_xml", minimax_m3),
    "gemma": ("gemma", gemma),
    "keywords": (KEYWORDS, keywords(repr)),
    "json_keywords": (KEYWORDS, keywords(json.dumps)),
    "unescaped": (UNESCAPED, keywords(lambda it: f'"{it}"' if isinstance(it, str) else repr(it))),
    "unquoted": (UNQUOTED, keywords(str)),
    "cdata": (CDATA, cdata),
    "entities": (
        ENTITIES,
        lambda arguments: flat("<p {k}>{v}</p>", separator="\n")(
            {key: escape(it) if isinstance(it, str) else it for key, it in arguments.items()}
        ),
    ),
}
each_style = pytest.mark.parametrize("name", STYLES)


class Calls:
    """One tool in one style."""

    def __init__(self, name, schema, **options):
        style, self.write = STYLES[name]
        self.close = "</function>" if name == "qwen" else ")"
        call = [{"slot": "name"}, "(", {"slot": "arguments"}, self.close]
        form = ts.ChatFormat({"spellings": [{"trigger": "@", "call": call}], "arguments": style})
        tool = schema if callable(schema) else {"name": "f", "parameters": schema}
        self.tools = ts.Tools([tool], form, "required", parallel=False, **options)

    def text(self, arguments):
        written = arguments if isinstance(arguments, str) else self.write(arguments)
        return f"@f({written}{self.close}"

    def allows(self, arguments):
        return self.tools.matches(self.text(arguments))

    def read(self, arguments):
        [call] = self.tools.parse(self.text(arguments))
        return json.loads(json.dumps(call.arguments, default=float))


def streamed(tools, pieces):
    reader = tools.reader()
    for deltas in itertools.chain(map(reader.feed, pieces), map(type(reader).finish, [reader])):
        calls = [call for delta in deltas for call in delta.get("tool_calls", [])]
        yield "".join(call["function"].get("arguments", "") for call in calls)


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": [*required]}


STRING, INTEGER = {"type": "string"}, {"type": "integer"}
TREE = {
    **record(
        ["s"],
        s=STRING,
        n={"type": "integer", "minimum": 3, "maximum": 40},
        x={"type": "number"},
        b={"type": "boolean"},
        e={"enum": ["it's", 'a "b" & c', " d ", 2, None]},
        p={"type": "string", "pattern": "^[ab]+$", "maxLength": 3},
        l={"type": "array", "items": STRING, "maxItems": 2},
        m={"type": "array", "items": {"type": "string", "maxLength": 4}},
        t={"type": "array", "prefixItems": [INTEGER, STRING], "items": False, "minItems": 1},
        c={"type": "array", "items": INTEGER, "contains": {"const": 7}},
        u={"type": "array", "items": {"enum": ["r", "g", "b"]}, "uniqueItems": True, "maxItems": 2},
        r={"$ref": "#/$defs/node"},
    ),
    "$defs": {
        "node": record(["v"], v=INTEGER, kids={"type": "array", "items": {"$ref": "#/$defs/node"}})
    },
}
VALID = [
    {"s": ""},
    {"x": -2.5e-7, "b": True, "n": 40, "s": 'She said "hi" <b>\nto Zoë, 1 < 2 & 😀\\n\t\x01'},
    {"s": "\n null \n", "e": None, "b": False, "p": "aba", "m": ["a\n\\b", '"x"', "it's"]},
    {"e": "it's", "s": "null", "l": ['it\'s "x"', "\\\x7f\u200b\U000e0001"]},
    {"e": 'a "b" & c', "l": [], "t": [1], "s": "<tool_call></function><parameter=n>"},
    {"e": " d ", "t": [1, "a"], "c": [1, 7, 2], "u": ["b", "r"], "s": "3"},
    {"r": {"kids": [{"v": 1}, {"v": 2, "kids": [{"kids": [], "v": 3}]}], "v": 0}, "e": 2, "s": "a"},
]
INVALID = [
    {"n": 2},
    {"n": 3.5},
    {"b": 1},
    {"e": "its"},
    {"p": "abab"},
    {"p": "c"},
    {"l": ["a", "b", "c"]},
    {"m": ["a\n\nbc"]},
    {"t": []},
    {"t": ["a"]},
    {"t": [1, "a", 2]},
    {"c": [1]},
    {"u": ["r", "r"]},
    {"u": ["r", "g", "b"]},
    {"r": {"v": 0, "kids": [{"kids": []}]}},
    {"r": {"v": 0, "w": 1}},
    {"z": 1},
]


@each_style
def test_valid_arguments_are_read_back_and_others_are_rejected(name):
    calls, validator = Calls(name, TREE), jsonschema.Draft202012Validator(TREE)
    for arguments in VALID:
        validator.validate(arguments)
        assert calls.read(arguments) == arguments
        assert json.loads("".join(streamed(calls.tools, calls.text(arguments)))) == arguments
    assert [wrong for wrong in INVALID if calls.allows({"s": "a", **wrong})] == []
    assert not calls.allows({})
    assert not calls.allows({"n": 3})


FREE = {
    **record(
        a={},
        o={"type": "object"},
        m={"type": "object", "additionalProperties": INTEGER, "maxProperties": 2},
    ),
    "additionalProperties": {"type": ["string", "null", "array"]},
    "minProperties": 1,
    "dependentRequired": {"a": ["o"]},
}
MARKERS = ["</parameter>", "</param>", "]]>", "<![CDATA[", "</p>", '<|"|>', "</arg_value>"]
VOCAB = vocabulary(
    [*string.printable, *MARKERS, "é", "\uff5c", "\\u", "\\x", "\\U000", "&amp;", '", ', "None"]
)


@each_style
@pytest.mark.parametrize("schema", [TREE, FREE], ids=["tree", "free"])
def test_whatever_the_masks_allow_is_read_as_valid_arguments(name, schema):
    tools, validator = Calls(name, schema).tools, jsonschema.Draft202012Validator(schema)
    rng = random.Random(0)
    for written in [*walks(tools, VOCAB, 6, 130), *tools.examples(10, seed=0)]:
        [whole] = tools.read(written).message["tool_calls"]
        validator.validate(json.loads(whole["function"]["arguments"]))
        cuts = sorted(rng.choices(range(len(written)), k=len(written) // 3))
        pieces = [written[a:b] for a, b in itertools.pairwise([0, *cuts, None])]
        assert "".join(streamed(tools, pieces)) == whole["function"]["arguments"]


@pytest.mark.parametrize("name", sorted({*STYLES} - {"minimax_m3"}))
def test_free_form_values(name):
    arguments = {"o": {"k": [1, {"two words": None}, "x", [True]], "j": {}}, "more": "y", "a": 1.5}
    calls = Calls(name, FREE)
    assert calls.read(arguments) == arguments
    assert not calls.allows({})
    assert not calls.allows({"m": {"a": 1, "b": 2, "c": 3}})


@pytest.mark.parametrize("order", ["any", "schema"])
@pytest.mark.parametrize("most", [2, 3, 9])
def test_each_field_comes_once_and_the_required_ones_come(order, most):
    schema = {**record("bd", **dict.fromkeys("abcd", INTEGER)), "maxProperties": most}
    calls = Calls("keywords", schema, property_order=order)
    for keys in (keys for count in range(6) for keys in itertools.product("abcd", repeat=count)):
        is_valid = {*"bd"} <= {*keys} and len({*keys}) == len(keys) <= most
        is_valid &= order == "any" or sorted(keys) == [*keys]
        assert calls.allows(", ".join(f"{key}=1" for key in keys)) == is_valid, keys


@pytest.mark.parametrize("name", ["qwen", "gemma"])
def test_a_hundred_fields_come_in_any_order(name):
    keys = [f"key_{number}" for number in range(100)]
    calls = Calls(name, record(keys[::2], **dict.fromkeys(keys, INTEGER)))
    arguments = dict.fromkeys(random.Random(0).sample(keys, len(keys)), 1)
    assert [*calls.read(arguments)] == [*arguments]
    assert not calls.allows({key: 1 for key in arguments if key != "key_50"})


def test_a_budget_leaves_room_for_the_required_fields_that_are_left():
    schema = record("bdf", **{key: {"type": "boolean"} for key in "abcdef"})
    calls, shortest = Calls("keywords", schema), len("@f(b=true,d=true,f=true)")
    orders = set()
    for spare in range(1, 30, 3):
        for written in walks(calls.tools, vocabulary(string.printable), 5, shortest + spare, spare):
            orders.add("".join(calls.tools.parse(written)[0].arguments))
    assert all({*"bdf"} <= {*order} for order in orders)
    assert len(orders) > 20


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("qwen", "Close it with </parameter> and go on"),
        ("cdata", "</param></function> ]]> <![CDATA["),
        ("entities", "</p> &amp; &"),
        ("keywords", "\"), '), \\"),
        ("unquoted", "Oslo, Norway"),
        ("unescaped", 'say "hi" and "bye"'),
    ],
)
def test_a_string_may_hold_the_markers_of_its_style(name, body):
    assert Calls(name, record(s=STRING, n=INTEGER)).read({"s": body, "n": 1})["s"] == body


def test_a_closing_tag_at_the_end_of_its_line_closes():
    calls = Calls("qwen", record("sn", s=STRING, n=INTEGER))
    assert not calls.allows({"s": "a</parameter>\nb", "n": 1})
    matcher = ts.compile(calls.tools, VOCAB).matcher()
    assert matcher.advance_text("@f(<parameter=s>\na\n</parameter>\n")
    assert [VOCAB.token_bytes(token) for token in matcher.allowed_tokens()] == [b"<"]


@each_style
@pytest.mark.parametrize("schema", [STRING, {}, {"type": "string", "maxLength": 500}])
def test_a_long_string_streams(name, schema):
    calls = Calls(name, record(s=schema))
    written = calls.text({"s": "word " * 60})
    deltas = streamed(calls.tools, [written[: written.rindex("word")]])
    assert next(deltas).count("word") == 59


def test_markers_may_be_special_tokens():
    vocab = vocabulary("@f(){}:sa", ['<|"|>'])
    index = ts.compile(Calls("gemma", record(s=STRING)).tools, vocab)
    assert admits(index, [0, 1, 2, 4, 7, 6, 9, 8, 9, 5, 3])


@pytest.mark.parametrize("name", ["gemma", "keywords", "qwen"])
def test_a_function_gets_no_value_that_is_too_deep_for_pydantic(name):
    def f(a: list[Any]):
        return a

    calls, nested = Calls(name, f), [[]]
    while calls.allows({"a": nested[-1]}):
        nested.append([nested[-1]])
    assert len(nested) > 100
    assert calls.read({"a": nested[-2]}) == {"a": nested[-2]}


@pytest.mark.parametrize(
    ("inner", "keyword", "wrong"),
    [
        ({"type": "array", "items": STRING, "uniqueItems": True}, "uniqueItems", ["a", "a"]),
        ({"type": "object", "minProperties": 2}, "minProperties", {"a": 1}),
    ],
)
def test_a_keyword_that_fields_cannot_enforce(inner, keyword, wrong):
    schema = record(first={"type": "array", "uniqueItems": True, "maxItems": 1}, second=inner)
    with pytest.raises(ts.ConstraintError, match=keyword) as caught:
        Calls("gemma", schema)
    assert caught.value.location.endswith(f"/properties/second/{keyword}")
    [warning] = Calls("gemma", schema, unsupported="warn").tools.warnings
    assert f"/properties/second/{keyword}" in warning
    # Within a Python literal, JSON enforces it.
    calls = Calls("json_keywords", schema)
    assert not calls.allows({"second": wrong})
    assert calls.allows({"second": ["a", "b"] if keyword == "uniqueItems" else {"a": 1, "b": 2}})


def test_a_required_value_that_the_style_cannot_write_is_refused():
    with pytest.raises(ts.ConstraintError, match="can write none"):
        Calls("glm", record("s", s={"const": "a</arg_value>"}))


@pytest.mark.parametrize(
    ("style", "reason"),
    [
        ("yaml", "must be one of"),
        ({"after_key": "="}, "forms"),
        ({"forms": [{}]}, "between a key and its value"),
        ({"after_key": "=", "forms": [{"as": "text"}]}, "needs a marker"),
        ({"after_key": "=", "forms": [{"as": "nested", "types": ["null"]}]}, "only for"),
        ({**KEYWORDS, "seperator": ","}, "seperator"),
    ],
)
def test_a_malformed_style_is_refused(style, reason):
    call = [{"slot": "name"}, {"slot": "arguments"}]
    data = {"spellings": [{"trigger": "@", "call": call}], "arguments": style}
    with pytest.raises(ts.ConstraintError, match=reason):
        ts.Tools([{"name": "f"}], ts.ChatFormat(data))


@pytest.mark.parametrize("form", ["qwen_xml", "hermes"])
def test_a_custom_tools_pattern_ends_with_its_call(form):
    grammar = {"type": "grammar", "syntax": "regex", "definition": "(?s).*"}
    tools = ts.Tools([{"type": "custom", "name": "f", "format": grammar}], form)
    call = {
        "qwen_xml": "<function=f>\n<parameter=input>\n%s\n</parameter>\n</function>",
        "hermes": '{"name": "f", "arguments": {"input": "%s"}}',
    }[form]
    reply = "\n".join(f"<tool_call>\n{call % text}\n</tool_call>" for text in "ab")
    assert [found.arguments["input"] for found in tools.parse(reply)] == ["a", "b"]


SOURCE = "if a:\n  b = 'x' * 2\n" + "." * 5000
FORMATS = {
    "tree": ts.Lark('start: "[" start* "]" | "\\n" | /[ab]/'),
    "point": ts.JsonSchema(record(["x"], x=INTEGER), whitespace="compact", extra_properties=False),
    "code": ts.Regex("[A-Z]{2}"),
    "passage": ts.Quote(SOURCE, max_chars=9),
}


@pytest.mark.parametrize("name", ["indented", "qwen", "glm", "deepseek", "json_keywords", "cdata"])
def test_an_argument_may_have_any_format(name, byte_vocab):
    schema = record(FORMATS, **{key: {"type": "string", "format": key} for key in FORMATS})
    calls = Calls(name, schema, formats=FORMATS)
    valid = {"tree": "[a\n[]]", "point": '{"x":1}', "code": "AB", "passage": "a:\n  b"}
    assert calls.read(valid) == valid
    for key in FORMATS:
        assert not calls.allows(valid | {key: valid[key] + "?"})
    for written in walks(calls.tools, byte_vocab, 3, 330):
        [call] = calls.tools.parse(written)
        assert all(FORMATS[key].matches(value) for key, value in call.arguments.items())


def f(old: Annotated[str, FORMATS["passage"]], code: Annotated[str, FORMATS["code"]] = "AB"):
    return old.start


def test_a_function_gets_offsets_and_its_prompt_no_source(byte_vocab, tmp_path):
    calls = Calls("keywords", f)
    [call] = calls.tools.parse(calls.text({"old": "b ="}))
    assert call.run() == SOURCE.index("b =")
    assert not calls.allows({"old": "b?"})
    shown = calls.tools.definitions[0]["function"]["parameters"]["properties"]
    assert (shown["old"]["format"], shown["code"]["pattern"]) == ("quote", "^(?:[A-Z]{2})$")
    spelt = Calls("qwen", record(old={**STRING, "x-tokensieve": {"quote": SOURCE}}))
    assert spelt.allows({"old": "b ="})
    assert len(json.dumps(spelt.tools.definitions)) < 300

    ts.compile(calls.tools, byte_vocab).save(tmp_path / "index")
    loaded = ts.Index.load(tmp_path / "index", byte_vocab).matcher()
    assert loaded.advance_text("@f(old='b =")
    assert not loaded.advance_text("?")
