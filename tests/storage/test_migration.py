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
    spec = tag(type="regex", pattern=pattern)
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
