"""Structural tags: both forms, and each kind of node."""

import json
import pickle

import pytest
from support.walking import admits, vocabulary

import tokensieve as ts

NUMBER = {"type": "json_schema", "json_schema": {"type": "integer"}}
TEXT = {"type": "any_text"}
RECORD = {"properties": {"s": {"type": "string"}, "n": {"type": "integer"}}, "required": ["s"]}


def node(kind, **fields):
    return {"type": kind, **fields}


def const(value):
    return node("const_string", value=value)


def tag(begin, content=NUMBER, end="</f>"):
    return node("tag", begin=begin, content=content, end=end)


def triggered(**fields):
    return node("triggered_tags", triggers=["<f="], tags=[tag("<f=a>"), tag("<f=b>")], **fields)


def xml(style, schema=RECORD):
    return node("json_schema", json_schema=schema, style=style)


def qwen(**values):
    return "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())


def variant(kind, **properties):
    return {"properties": {"kind": {"const": kind}, **properties}, "required": ["kind"]}


def structural(format):
    return ts.StructuralTag({"type": "structural_tag", "format": format})


A, B = "<f=a>1</f>", "<f=b>2</f>"
DSML = '<｜DSML｜parameter name="{}" string="{}">{}</｜DSML｜parameter>'.format
CASES = {
    "regex": (node("regex", pattern="a+."), ["aa", "a\n"], ["", "abb"]),
    "regex-escapes": (node("regex", pattern=r"\u{e9}[\cJ]\e\\e"), ["é\n\x1b\\e"], ["é"]),
    "ebnf": (node("grammar", grammar='root ::= "(" root? ")"'), ["(())"], ["(()"]),
    "lark": (node("grammar", grammar='start: "a"+', syntax="lark"), ["aa"], ["b"]),
    "sequence": (node("sequence", elements=[const("a"), NUMBER]), ["a1"], ["a", "1"]),
    "or": (node("or", elements=[const(""), NUMBER]), ["", "1"], ["a"]),
    "optional": (node("optional", content=const("a")), ["", "a"], ["aa"]),
    "plus": (node("plus", content=const("a")), ["a", "aa"], [""]),
    "star": (node("star", content=const("a")), ["", "aa"], ["b"]),
    "repeat": (node("repeat", min=2, max=3, content=const("a")), ["aa", "aaa"], ["a", "aaaa"]),
    "unbounded": (node("repeat", min=2, max=-1, content=const("a")), ["aaaaa"], ["a"]),
    "text": (node("any_text", excludes=["no"], max_chars=3), ["", "éon"], ["no", "four"]),
    "text-in-tag": (tag("<", TEXT, ["!", "?"]), ["<a!", "<?"], ["<a!!", "<a!?", "<a"]),
    "part-of-the-end-excluded": (
        tag("<", node("any_text", excludes=["</"]), "</f>"),
        ["<a<</f>"],
        ["<a</b</f>", "<a"],
    ),
    "text-deep-in-tag": (tag("<", node("optional", content=TEXT), "!"), ["<a!"], ["<a!!"]),
    "triggered": (triggered(), ["", "<f", f"x{A}y{B}z"], ["<f=", "<f=c>1</f>", "<f=a>x</f>"]),
    "at-least-one": (triggered(at_least_one=True), [A, f"{A}x{B}y"], ["", "x", f"x{A}"]),
    "stop-after-first": (triggered(stop_after_first=True), ["x", f"x{A}"], [A + B, f"{A}x"]),
    "exactly-one": (triggered(at_least_one=True, stop_after_first=True), [A], ["", A + B]),
    "excludes": (triggered(excludes=["no"]), [f"n{A}o"], [f"no{A}", f"{A}no"]),
    "triggered-in-tag": (tag("[", triggered(), "]"), [f"[x{A}]"], ["[x]y]"]),
    "separated": (
        node("tags_with_separator", tags=[tag("<f=a>"), tag("<f=b>")], separator=","),
        ["", f"{A},{B}"],
        [A + B, f"{A},", f"x{A}"],
    ),
    "dispatch": (node("dispatch", rules=[["#", const("1")], ["@", const("2")]]), ["a#1@2"], ["#2"]),
    "dispatch-once": (node("dispatch", rules=[["#", const("1")]], loop=False), ["a#1"], ["#1a"]),
    "any-order": (
        node("json_schema", json_schema=RECORD, any_order=True),
        ['{"n": 1, "s": ""}'],
        ['{"n": 1}'],
    ),
    "excluded-from-strings": (
        node("json_schema", json_schema=True, excludes=["no", "<|"]),
        ['{"n": ["o", "<"]}', "null"],
        ['"no"', '{"a<|": 1}', '[{"a": ["<|"]}]', '"\\no"', '"\\u006eo"'],
    ),
    "excluded-from-parameters": (
        {**xml("qwen_xml", {**RECORD, "additionalProperties": True}), "excludes": ["no", "para"]},
        [qwen(s="n o", z=["on"])],
        [qwen(s="no"), qwen(s="a", nor=1), qwen(s="a", z='["no"]')],
    ),
    "excluded-beside-a-length": (
        node("json_schema", json_schema={**RECORD, "maxProperties": 1}, excludes=["a"]),
        ['{"s": "b"}'],
        ['{"s": "a"}', '{"s": "b", "n": 1}'],
    ),
    "few-spaces": (
        node("json_schema", json_schema=RECORD, max_whitespace_cnt=1),
        ['{"s": ""}'],
        ['{\n  "s": ""}'],
    ),
    "qwen": (
        xml("qwen_xml"),
        ['<parameter=s>"a<</parameter><parameter=n>1</parameter>'],
        ["<parameter=n>1</parameter>", "<parameter=s></parameter><parameter=n>a</parameter>"],
    ),
    "xml-closed": (xml("qwen_xml"), [qwen(s="a")], [qwen(s="a", z=1)]),
    "xml-any": (xml("qwen_xml", True), ["", qwen(city="Oslo", days=[1])], ["a", qwen(a=1)[:-3]]),
    "xml-open": (
        xml("qwen_xml", {**RECORD, "additionalProperties": {"type": "boolean"}}),
        [qwen(s="a", y="true", z="false")],
        [qwen(s="a", z=1), qwen(s="a", n="true"), qwen(z="true")],
    ),
    "xml-any-of": (
        xml("qwen_xml", {**RECORD, "required": [], "anyOf": [{"required": [k]} for k in "sn"]}),
        [qwen(s="a"), qwen(n=1), qwen(s="a", n=1)],
        ["", qwen(n="a")],
    ),
    "xml-one-of-keys": (
        xml("qwen_xml", {**RECORD, "required": [], "oneOf": [{"required": [k]} for k in "sn"]}),
        [qwen(s="a"), qwen(n=1)],
        ["", qwen(s="a", n=1)],
    ),
    "xml-one-of-kinds": (
        xml("qwen_xml", {"oneOf": [variant("a", n={"type": "integer"}), variant("b", s={})]}),
        [qwen(kind="a", n=1), qwen(kind="b", s="x")],
        [qwen(kind="b", n=1), qwen(kind="a", n="x")],
    ),
    "xml-all-of": (
        xml("qwen_xml", {"allOf": [RECORD, {"properties": {"n": {"minimum": 5}}}]}),
        [qwen(s="a", n=5)],
        [qwen(s="a", n=4), qwen(s="a", n="x"), qwen(n=5)],
    ),
    "xml-not": (
        xml("qwen_xml", {"properties": {"s": {"anyOf": [{"not": {}}, {"not": {"const": "no"}}]}}}),
        [qwen(s="yes"), qwen(s=1)],
        [qwen(s="no")],
    ),
    "xml-string": (
        tag("<", xml("qwen_xml", {"type": "string", "maxLength": 2}), "!"),
        ['<"a!'],
        ["<abc!", "<a!!"],
    ),
    "one-token": (node("exclude_token", exclude_tokens=["no"]), ["a"], ["", "no"]),
    "deepseek-any": (
        xml("deepseek_xml", True),
        [DSML("s", "true", "a") + DSML("n", "false", 1)],
        [DSML("s", "false", "a")],
    ),
    "glm-any": (xml("glm_xml", {}), ["<arg_key>k</arg_key><arg_value>a</arg_value>"], ["a"]),
    "minimax": (xml("minimax_xml"), ['\n<parameter name="s">a</parameter>\n'], [""]),
    "glm": (xml("glm_xml"), ["<arg_key>s</arg_key><arg_value>a</arg_value>"], [""]),
    "deepseek": (
        xml("deepseek_xml"),
        [DSML("s", "true", "a") + DSML("n", "false", 1)],
        [DSML("s", "true", "a") + DSML("n", "true", 1)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_node(name):
    format, accepted, rejected = CASES[name]
    constraint = structural(format)
    assert list(filter(constraint.matches, accepted + rejected)) == accepted
    assert constraint.warnings == []


def test_the_older_form():
    structures = [{"begin": "<f=a>", "schema": {"type": "integer"}, "end": "</f>"}]
    spec = {"type": "structural_tag", "structures": structures, "triggers": ["<f=", "<g"]}
    constraint = ts.StructuralTag(json.dumps(spec))
    assert list(filter(constraint.matches, [f"x{A}y{A}", "", B, "<g"])) == [f"x{A}y{A}", ""]
    assert constraint == ts.StructuralTag(spec) == pickle.loads(pickle.dumps(constraint))


OPEN, CLOSE, OTHER = 3, 4, 5


def by_token(opening, closing, content=NUMBER):
    return tag(node("token", token=opening), content, node("token", token=closing))


@pytest.mark.parametrize(
    "format",
    [
        node("triggered_tags", triggers=["<call>"], tags=[tag("<call>", end="</call>")]),
        node("triggered_tags", triggers=["<ca"], tags=[tag("<call>", end="</call>")]),
        node("token_triggered_tags", trigger_tokens=[OPEN], tags=[by_token(OPEN, CLOSE)]),
        node("token_triggered_tags", trigger_tokens=["<call>"], tags=[by_token("<call>", CLOSE)]),
        node("token_dispatch", rules=[[OPEN, tag("", end="</call>")]]),
        node("sequence", elements=[node("any_tokens"), by_token(OPEN, "</call>"), TEXT]),
    ],
)
def test_markers_admit_special_tokens(format):
    vocab = vocabulary(["a", "1", "<"], ["<call>", "</call>", "<other>"])
    index = ts.compile(structural(format), vocab)
    assert admits(index, [0, OPEN, 1, CLOSE, 0])
    assert not admits(index, [0, OPEN, 0, CLOSE])
    assert admits(index, [OTHER, OPEN, 1, CLOSE]) == (format["type"] != "triggered_tags")


def test_a_cap_on_text_forces_the_end_of_its_tag():
    vocab = vocabulary(["a", "<", "!"])
    index = ts.compile(structural(tag("<", node("any_text", max_tokens=3), "!")), vocab)
    assert admits(index, [1, 0, 0, 2])
    assert not admits(index, [1, 0, 0, 0, 0, 2])


@pytest.mark.parametrize(
    ("format", "location"),
    [
        (node("nonsense"), "/format/type"),
        (node("sequence", elements=[const("a"), 7]), "/format/elements/1"),
        (node("or", elements=[]), "/format/elements"),
        (node("const_string"), "/format"),
        (node("regex", pattern="("), "/format/pattern"),
        (node("grammar", grammar="root ::= x"), "/format/grammar"),
        (node("json_schema", json_schema={"type": "text"}), "/format/json_schema/type"),
        (node("json_schema", json_schema={}, excludes=[""]), "/format/excludes/0"),
        (xml("other"), "/format/style"),
        (xml({"forms": []}), "/format/style"),
        (xml({"after_key": "=", "forms": [{}] * 33}), "/format/style"),
        (xml({"after_key": "=" * 257, "forms": [{}]}), "/format/style"),
        (xml({"after_key": "=", "forms": [{}], "key_escapes": {"a": "b" * 33}}), "/format/style"),
        (node("repeat", min=3, max=2, content=NUMBER), "/format"),
        (node("triggered_tags", triggers=["<g"], tags=[tag("<f>")]), "/format/tags/0/begin"),
        (node("triggered_tags", triggers=[""], tags=[]), "/format/triggers/0"),
        (triggered(at_least_one="yes"), "/format/at_least_one"),
        (xml("qwen_xml", {"oneOf": [RECORD, RECORD]}), "/format/json_schema"),
        (xml("glm_xml", {**RECORD, "minProperties": 2}), "/format/json_schema/minProperties"),
    ],
)
def test_a_refusal_points_at_its_place(format, location):
    with pytest.raises(ts.ConstraintError) as caught:
        structural(format)
    assert caught.value.location == location


@pytest.mark.parametrize(
    "format",
    [
        node("token_triggered_tags", trigger_tokens=[OPEN], tags=[by_token(OPEN, CLOSE)]),
        node("token_dispatch", rules=[[OPEN, tag("", end="</call>")]]),
        node(
            "sequence",
            elements=[node("any_tokens", exclude_tokens=[OPEN]), by_token(OPEN, CLOSE), TEXT],
        ),
    ],
)
def test_an_ordinary_token_given_by_id_is_kept_out_of_free_text(format):
    vocab = vocabulary(["a", "1", "<", "<call>", "</call>"])
    alone = structural(format)
    for constraint in (alone, (alone + "").repeat(1, 1)):
        index = ts.compile(constraint, vocab)
        for each in (index, pickle.loads(pickle.dumps(index))):
            assert admits(each, [0, OPEN, 1, CLOSE, 0])
            assert not admits(each, [0, OPEN, 0, CLOSE])
            assert not admits(each, [0, OPEN, 0, OPEN, 1, CLOSE])


def test_an_ordinary_token_given_by_id_ends_the_text_in_its_tag():
    index = ts.compile(structural(by_token(0, 2, TEXT)), vocabulary(["(", "a", ")"]))
    assert admits(index, [0, 1, 2])
    assert not admits(index, [0, 2, 1, 2])


def test_a_token_is_not_its_text():
    vocab = ts.Vocabulary([b"a", b"\xc3", b"\xa9", b"aa", b""], eos_token_ids=[4])
    format = node("sequence", elements=[node("any_tokens", exclude_tokens=[1, 3]), by_token(3, 3)])
    format["elements"][1]["content"] = const("")
    index = ts.compile(structural(format), vocab)
    assert index.matcher().allowed_tokens().tolist() == [0, 2, 3]
    assert admits(index, [0, 0, 3, 3])
    assert not admits(index, [3, 0, 0])


@pytest.mark.parametrize(
    ("grammar", "reason"),
    [
        ('root[lazy] ::= "a" root | "b"', "cannot hold recursion"),
        ("root[max_chars=1] ::= Token(1)", "cannot hold a token"),
        ('root[slow] ::= "a"', "a rule's options are"),
        ('root ::= Regex("(")', "in this pattern"),
        ('root ::= Regex("a", flags="x")', "as `flags`"),
        ('root ::= Regex("a", other=1)', "no further `other`"),
        ("root ::= Token()", "at least one id"),
        ('root ::= TagDispatch(("", root))', "pairs of a string and a rule"),
        ('root ::= TagDispatch(("a", missing))', "`missing` is used but never defined"),
        ('root ::= Substring("a"', "has no `\\)`"),
    ],
)
def test_bad_ebnf_is_refused(grammar, reason):
    with pytest.raises(ts.ConstraintError, match=reason):
        structural(node("grammar", grammar=grammar))


def test_a_rule_closes_after_its_tokens():
    grammar = 'root ::= "<" r "!"\nr[max_tokens=2] ::= [a]*'
    index = ts.compile(structural(node("grammar", grammar=grammar)), vocabulary(["a", "<", "!"]))
    assert admits(index, [1, 0, 0, 2])
    assert not admits(index, [1, 0, 0, 0, 2])


def test_gbnf_keeps_its_meaning_beside_xgrammars_additions():
    grammar = ts.Gbnf('root ::= a.b Token("c") "\\x41B"\na ::= "a"\nb ::= "b"\nToken ::= "t"')
    assert grammar.matches("a-btcAB")


def test_an_unknown_field_is_reported():
    [warning] = structural(triggered(at_least_once=True)).warnings
    assert "/format/at_least_once" in warning
    tags = [tag("<f>") | {"ends": "x"}]
    [warning] = structural(node("triggered_tags", triggers=["<f"], tags=tags)).warnings
    assert "/format/tags/0/ends" in warning


@pytest.mark.parametrize("ordered", [False, True])
def test_a_style_may_be_a_dialect(ordered):
    style = {"after_key": "=", "separator": ";", "forms": [{}], "ordered": ordered}
    schema = {"properties": {"a": {"const": 1}, "b": {"const": 2}}}
    constraint = structural(node("json_schema", json_schema=schema, style=style, any_order=True))
    assert constraint.matches("a=1;b=2")
    assert constraint.matches("b=2;a=1") != ordered


@pytest.mark.parametrize("depth", [200, 100_000])
def test_deep_nesting_is_refused(depth):
    text = '{"type": "star", "content": ' * depth + json.dumps(NUMBER) + "}" * depth
    with pytest.raises(ts.LimitError):
        ts.StructuralTag(f'{{"format": {text}}}')
