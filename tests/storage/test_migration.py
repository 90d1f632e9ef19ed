"""What format 1 stored keeps its meaning, although defaults have changed."""

import json
import pickle

import pytest
from storage_samples import vocabulary

import tokensieve as ts
from tokensieve._storage import restore

VOCAB = vocabulary()


def nodes_of(kind, **fields):
    return [{"kind": kind, "fields": fields, "links": {}}]


def pickled(kind, **fields):
    """The constraint that a pickle of format 1 with these fields gives."""
    return restore(1, "constraint", nodes_of(kind, **fields))


def tag(**node):
    content = {"type": "dispatch", "rules": [["<", {"type": "or", "elements": [node]}]]}
    return json.dumps({"format": content}, separators=(",", ":"))


def test_a_tag_keeps_the_exact_lexer():
    grammar = 'start: NAME NAME\nNAME: /[a-z]+/\n%ignore " "'
    spec = tag(type="grammar", syntax="lark", grammar=grammar)
    assert pickled("structural_tag", spec=spec) == ts.StructuralTag(spec, lexer="exact")
    assert pickled("structural_tag", spec=spec).matches("<ab")
    assert not ts.StructuralTag(spec, lexer="greedy").matches("<ab")


@pytest.mark.parametrize(
    "node",
    [{"type": "const_string", "value": "lark"}, {"type": "grammar", "grammar": 'root::="a"'}],
)
def test_a_tag_that_means_the_same_is_unchanged(node):
    assert pickled("structural_tag", spec=tag(**node)) == ts.StructuralTag(tag(**node))


RECORD = {"type": "object", "properties": {"a": {"type": "string", "nullable": True}}}
JUNK, NULL = '{"z": 1}', '{"a": null}'


def tools(form):
    declared = [{"name": "f", "schema": json.dumps(RECORD)}]
    return pickled("tools", tools=declared, format=form, choice="auto", parallel=True)


@pytest.mark.parametrize(
    ("make", "template"),
    [
        (lambda: tools("mistral"), "[TOOL_CALLS]f[ARGS]%s"),
        (lambda: tools("harmony"), "<|channel|>commentary to=functions.fjson<|message|>%s"),
        (
            lambda: pickled("structural_tag", spec=tag(type="json_schema", json_schema=RECORD)),
            "<%s",
        ),
    ],
)
def test_tools_and_tags_still_follow_the_specification(make, template):
    for constraint in (make(), pickle.loads(pickle.dumps(make()))):
        assert constraint.matches(template % JUNK)
        assert not constraint.matches(template % NULL)


@pytest.mark.parametrize("schema", [{"name": "n", "schema": RECORD}, {"tools": [RECORD]}, {"a": 1}])
def test_a_wrapper_still_allows_any_json(schema):
    text = json.dumps(schema)
    assert pickled("json_schema", schema=text).matches("42")
    assert pickled("json_schema", schema=text, extra_properties=False).matches("42")
    assert pickled("structural_tag", spec=tag(type="json_schema", json_schema=schema)).matches(
        "<42"
    )


@pytest.mark.parametrize("schema", [{"type": "object"}, {"additionalProperties": {}}])
def test_xml_parameters_are_still_only_those_declared(schema):
    given = "<parameter=a>1</parameter>"
    spec = json.dumps({"format": {"type": "qwen_xml_parameter", "json_schema": schema}})
    assert ts.StructuralTag(spec).matches(given)
    assert not pickled("structural_tag", spec=spec).matches(given)

    declared = [{"name": "f", "schema": json.dumps(schema)}]
    old = pickled("tools", tools=declared, format="qwen_xml", choice="auto", parallel=True)
    text = "<tool_call><function=f>%s</function></tool_call>"
    assert old.matches(text % "")
    assert not old.matches(text % given)


def test_free_text_still_spells_an_ordinary_token_given_by_id():
    vocab = ts.Vocabulary([b"a", b"b", b""], eos_token_ids=[2])
    spec = json.dumps({"format": {"type": "any_tokens", "exclude_tokens": [0]}})
    old = pickled("structural_tag", spec=spec)
    assert not ts.compile(ts.StructuralTag(spec), vocab).matcher().advance(0)
    for constraint in (old, pickle.loads(pickle.dumps(old))):
        assert ts.compile(constraint, vocab).matcher().advance(0)


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        (r"\w\W", "aé", "é "),
        (r"[^\d\s]+", "٣\xa0", "1"),
        (r"(?i)k[^i]\S", "\u212aı\xa0", "ki-"),
        (r"(?x) (?!\w) . \b a # \W", "éa", "aa"),
        (r"\w++.", "aé", "aa"),
        (r"(?u)-?\B", "", "--"),
    ],
)
def test_a_pattern_keeps_its_ascii_classes(pattern, matching, other):
    assert not ts.Regex(pattern).matches(matching)
    old = pickled("regex", pattern=pattern)
    assert (old.matches(matching), old.matches(other)) == (True, False)
    spec = json.dumps({"format": {"type": "regex", "pattern": pattern}})
    old = pickled("structural_tag", spec=spec)
    assert (old.matches(matching), old.matches(other)) == (True, False)


@pytest.mark.parametrize("pattern", [r"\w+\s\d", r"(?i)limit[\s\S]", r"(?u)a\b\W\B.", r"(?a)\W\b."])
def test_a_pattern_that_means_the_same_is_unchanged(pattern):
    assert pickled("regex", pattern=pattern) == ts.Regex(pattern)
    spec = tag(type="regex", pattern=pattern.replace(".", r"[\s\S]"))
    assert pickled("structural_tag", spec=spec) == ts.StructuralTag(spec)


def test_unpickled_indexes_are_shared_only_within_a_format():
    source = json.dumps(nodes_of("regex", pattern="a")).encode()
    old, again, new = (restore(version, "index", VOCAB, source) for version in (1, 1, 2))
    assert old is again
    assert old is not new


@pytest.mark.parametrize(
    ("form", "text", "was_allowed"),
    [
        ("hermes", '<tool_call>{"arguments": {}, "name": "f"}</tool_call>', False),
        ("mistral", '[TOOL_CALLS]f[ARGS]{"b": true, "a": true}', False),
        ("qwen_xml", "<tool_call><function=f><parameter=a>True</parameter>%s", False),
        ("llama3", "[f(a=True)]", True),
    ],
)
def test_named_formats_keep_their_texts(form, text, was_allowed):
    text = text.replace("%s", "</function></tool_call>")
    schema = {"type": "object", "properties": {key: {"type": "boolean"} for key in "ab"}}
    declared = [{"name": "f", "schema": json.dumps(schema), "derived": False}]
    old = pickled("tools", tools=declared, format=form, choice="auto", parallel=True)
    assert old.matches(text) == was_allowed
    assert ts.Tools([{"name": "f", "parameters": schema}], form).matches(text) != was_allowed


def stored_tag(**format):
    """A tag of format 1, after it has been stored once more."""
    old = pickled("structural_tag", spec=json.dumps({"format": format}))
    return pickle.loads(pickle.dumps(old))


@pytest.mark.parametrize(
    ("pattern", "takes_line_feed"),
    [
        ("a.", False),
        ("b|a.", False),
        ("(?i)(?#s)A.", False),
        ("(?x) # (?s)\n (?i) A . # the end", False),
        (r"\\?a.", False),
        ("(?is)A.", True),
        ("a(?s:.)", True),
    ],
)
def test_a_dot_in_a_tag_still_stops_at_a_line_feed(pattern, takes_line_feed):
    old = stored_tag(type="regex", pattern=pattern)
    assert (old.matches("ax"), old.matches("a\n")) == (True, takes_line_feed)


def test_an_escape_in_a_tags_grammar_still_has_two_digits():
    old = stored_tag(type="grammar", grammar=r'root ::= "\x41B" [\x61b] "\\x41B"')
    assert old.matches(r"ABa\x41B")
    assert old.matches(r"ABb\x41B")


POINT = {"properties": {"x": {"const": 1}, "y": {"const": 2}}, "additionalProperties": False}
PLACE = {"type": "object", "properties": {"at": POINT | {"type": "object"}, "n": {"const": 3}}}


@pytest.mark.parametrize(
    ("style", "template"),
    [
        ("qwen_xml", "<parameter=%s>\n%s\n</parameter>"),
        ("minimax_xml", '<parameter name="%s">%s</parameter>'),
        ("glm_xml", "<arg_key>%s</arg_key><arg_value>%s</arg_value>"),
        ("deepseek_xml", '<｜DSML｜parameter name="%s" string="false">%s</｜DSML｜parameter>'),
    ],
)
def test_xml_parameters_keep_their_order_and_layout(style, template):
    format = {"type": "json_schema", "json_schema": PLACE, "style": style, "any_order": True}
    old, new = stored_tag(**format), ts.StructuralTag({"format": format})
    at, n = template % ("at", '{"y": 2, "x": 1}'), template % ("n", 3)
    assert old.matches(at + n)
    assert old.matches(f"\n{at}\n{n}\n")
    for text in (n + at, f"{at} {n}"):
        assert (old.matches(text), new.matches(text)) == (False, True)


def test_only_the_json_within_xml_tools_has_any_order():
    declared = [{"name": "f", "schema": json.dumps(PLACE)}]
    old = pickled("tools", tools=declared, format="qwen_xml", choice="f", property_order="any")
    at, n = '<parameter=at>{"y": 2, "x": 1}</parameter>', "<parameter=n>3</parameter>"
    assert old.matches(f"<tool_call><function=f>{at}{n}</function></tool_call>")
    assert not old.matches(f"<tool_call><function=f>{n}{at}</function></tool_call>")


B = {"type": "const_string", "value": "b"}


def begun(begin):
    return {"begin": begin, "content": B, "end": "."}


def by_tokens(*tokens, **fields):
    tags = [begun({"type": "token", "token": token}) for token in tokens]
    return {"type": "token_triggered_tags", "trigger_tokens": tokens, "tags": tags, **fields}


@pytest.mark.parametrize(
    ("format", "allowed", "refused"),
    [
        ({"type": "any_tokens", "excludes": ["aa"], "max_chars": 2}, ["ab"], ["aa", "bbb", "#"]),
        ({"type": "any_text", "excludes": [4], "exclude_tokens": ["a"]}, ["b"], ["a"]),
        ({"type": "tag", **begun("a"), "content": {"type": "any_tokens"}}, ["ab."], ["a.."]),
        ({"type": "dispatch", "rules": [[4, B], ["aa", B]]}, ["a#baab#b"], ["#a", "aa#b"]),
        (
            {"type": "token_dispatch", "rules": [[4, B], ["aa", B]], "loop": False},
            ["a", "a#b", "baab"],
            ["#ba", "aa#b", "aab#b"],
        ),
        ({"type": "triggered_tags", "triggers": [4], "tags": [begun(4)]}, ["a#b.a"], ["#a"]),
        (by_tokens("aa", excludes=[".."]), ["aab.a"], ["aaa", "..", "#"]),
        (by_tokens(4, "aa", at_least_one=True), ["#b.a", "aab.#b."], ["", "b#b."]),
        (by_tokens(4, "aa", stop_after_first=True), ["", "a#b.", "aab."], ["#b.a"]),
        (by_tokens(4, at_least_one=True, stop_after_first=True), ["#b."], ["", "#b.a"]),
    ],
)
def test_what_is_free_among_tokens_is_still_text(format, allowed, refused):
    vocab = ts.Vocabulary([b"", b"a", b"b", b".", b"#"], eos_token_ids=[0], special_token_ids=[4])
    index = ts.compile(stored_tag(**format), vocab)
    for text in allowed + refused:
        matcher = index.matcher()
        is_taken = all(matcher.advance("$ab.#".index(char)) for char in text + "$")
        assert is_taken == (text in allowed), text


def test_the_older_form_keeps_a_trigger_by_id():
    vocab = ts.Vocabulary([b"", b"1", b"#"], eos_token_ids=[0], special_token_ids=[2])
    spec = {"triggers": [2], "structures": [{"begin": 2, "schema": {"const": 1}, "end": ""}]}
    matcher = ts.compile(pickled("structural_tag", spec=json.dumps(spec)), vocab).matcher()
    assert matcher.advance(2)
    assert matcher.allowed_tokens().tolist() == [1]


def test_a_tag_that_cannot_be_restated_in_bounds_is_refused():
    format = B
    for _ in range(25):
        format = {"type": "dispatch", "rules": [[4, B], ["a", format]]}
    with pytest.raises(ts.LimitError):
        stored_tag(**format)
