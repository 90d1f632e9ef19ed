"""Constraints inside JSON strings, judged by `json` and by the constraints on their own."""

import itertools
import json
import pickle
import random
from functools import cache

import pytest
from json_support import END, TOKENS, check, dump, steps, vocabulary
from support.models import SMOLLM
from support.walking import vocabulary as toy
from support.walking import walks

import tokensieve as ts

COMPACT = {"separators": (",", ":")}
TEXTS = [
    "",
    "a",
    "ab",
    'a"',
    '"a":1,',
    "\\",
    "a\\n",
    "\n",
    "\n\n\x01b",
    "\x1f",
    "é",
    "é😀",
    "日本",
    "/",
]
PAIRS = [{"a": key, "b": value} for key in ("é", 'a"', "\n") for value in (1, [], None)]

NESTED = ts.Lark(r"""
start: item ("\n" item)*
item: "[" start? "]" | /"[a-cé😀\\]*"/ | /[0-9]+/
""")
RECORD = ts.JsonSchema(
    {
        "type": "object",
        "properties": {"a": {"type": "string", "minLength": 2}, "b": {"type": "array"}},
        "required": ["a"],
    }
)
INNER = {
    "regex": ts.Regex(r'(?:"[a-cé]{1,3}"\n|\\\x01)+'),
    "large_regex": ts.Regex(r'[ab"\n]*a[ab"\n]{18}'),
    "choice": ts.Choice(TEXTS),
    "composed": "\n" + ts.Regex("[ab]+").repeat(1, 3, '"') + ts.Text("é"),
    "grammar": NESTED,
    "schema": RECORD,
    "grammar_with_schema": "a\n" + RECORD + '"',
    "twice": ts.JsonSchema(
        {"type": "array", "items": {"type": "string", "format": "f"}}, formats={"f": NESTED}
    ),
}
each_inner = pytest.mark.parametrize("name", INNER)
FORMATTED = {"type": "string", "format": "f"}


def holding(inner, **options):
    """Objects with the format in a required field and in the items of an optional one."""
    properties = {"a": FORMATTED, "b": {"type": "array", "items": FORMATTED}, "c": {"const": 1}}
    schema = {"type": "object", "properties": properties, "required": ["a", "c"]}
    return ts.JsonSchema(schema, extra_properties=False, formats={"f": inner}, **options)


def assert_is_valid(text, inner):
    value = json.loads(text)
    assert value["c"] == 1
    assert all(inner.matches(string) for string in [value["a"], *value.get("b", [])]), text


def listing(texts):
    """A grammar, so that no automaton stands in for it."""
    literals = ["".join(f"\\U{ord(char):08x}" for char in text) for text in texts]
    return ts.Gbnf("root ::= " + " | ".join(f'"{literal}"' for literal in literals))


@pytest.mark.parametrize(
    ("inner", "texts"),
    [
        (listing(TEXTS), TEXTS),
        (ts.Choice(TEXTS), TEXTS),
        (ts.Choice(TEXTS) + "", TEXTS),
        (
            ts.JsonSchema({"enum": PAIRS}, whitespace="compact"),
            [dump(it, **COMPACT) for it in PAIRS],
        ),
    ],
)
def test_masks_are_those_of_the_listed_documents(inner, texts):
    values = [{"a": a, "c": 1} for a in texts]
    values += [
        {"a": a, "b": list(b), "c": 1}
        for a in texts
        for n in range(3)
        for b in itertools.product(texts, repeat=n)
    ]
    documents = {dump(value, **COMPACT).encode() for value in values}
    prefixes = {document[:end] for document in documents for end in range(len(document) + 1)}
    properties = {
        "a": FORMATTED,
        "b": {"type": "array", "items": FORMATTED, "maxItems": 2},
        "c": {"const": 1},
    }
    schema = {"type": "object", "properties": properties, "required": ["a", "c"]}
    whole = ts.JsonSchema(schema, "schema", "compact", False, formats={"f": inner})
    index, rng = ts.compile(whole, vocabulary()), random.Random(0)
    for _ in range(40):
        for text, allowed in steps(index.matcher(), rng, 200):
            expected = [at for at, token in enumerate(TOKENS[:END]) if text + token in prefixes]
            assert allowed == expected + [END] * (text in documents), text
    assert all(whole.matches(document) for document in rng.sample(sorted(documents), 50))


@each_inner
def test_masks_agree_with_advancing(name):
    index, rng = ts.compile(holding(INNER[name]), vocabulary()), random.Random(1)
    for _ in range(3):
        for text, allowed in steps(matcher := index.matcher(), rng, 50):
            assert allowed == [at for at in range(len(TOKENS)) if matcher.fork().advance(at)], text


@each_inner
def test_every_text_of_the_format_can_be_written_and_no_other(name):
    inner, rng = INNER[name], random.Random(2)
    whole = holding(inner)
    for text in inner.examples(20):
        at = rng.randrange(len(text) + 1)
        for string in (text, text[:at], text[:at] + rng.choice('a"\\\né]') + text[at:]):
            document = dump({"a": string, "c": 1})
            assert whole.matches(document) == whole.explain(document).ok == inner.matches(string)
    for document in whole.examples(10):
        assert_is_valid(document, inner)


@each_inner
@pytest.mark.parametrize("slack", [0, 1, 3, 12, 150])
def test_every_token_within_a_budget_leads_to_a_valid_text(name, slack):
    index, rng = ts.compile(holding(INNER[name]), vocabulary()), random.Random(slack)
    least = next(most for most in range(2, 99) if fits(index, most))
    for _ in range(1 if slack > 20 else 4):
        matcher = index.matcher(least + slack)
        for text, allowed in steps(matcher, rng, least + slack):
            tried = rng.sample(allowed, min(len(allowed), 12))
            assert all(matcher.fork().advance(token) for token in tried), text
        assert matcher.is_finished
        assert_is_valid(text, INNER[name])


def fits(index, max_tokens):
    try:
        return index.matcher(max_tokens) is not None
    except ts.BudgetError:
        return False


def test_a_budget_counts_the_escapes(byte_vocab):
    whole = ts.JsonSchema(FORMATTED, formats={"f": listing(["a\n\n\n", "b", "cdefg", '"\x01'])})
    index = ts.compile(whole, byte_vocab)
    for max_tokens, firsts in [(7, "b"), (9, "bc"), (10, "abc"), (11, "\\abc")]:
        matcher = index.matcher(max_tokens)
        assert matcher.advance(ord('"'))
        assert bytes(matcher.allowed_tokens().tolist()).decode() == firsts
    assert not fits(index, 3)


@pytest.mark.parametrize("char", '\n\t"\\')
def test_a_budget_counts_the_escapes_within_a_long_token(char):
    vocab = toy([*(bytes([byte]) for byte in range(256)), char * 32])
    index = ts.compile(
        ts.JsonSchema(FORMATTED, formats={"f": listing(["b", "a" + char * 64])}), vocab
    )
    for max_tokens in (40, 60, 140):
        matcher = index.matcher(max_tokens)
        assert matcher.advance(ord('"'))
        taken = [token for token in b"ab" if matcher.fork().advance(token)]
        assert matcher.allowed_tokens().tolist() == taken
        assert len(taken) == 2 or max_tokens < 140


@cache
def real_vocabulary():
    return ts.Vocabulary.from_pretrained(SMOLLM)


@pytest.mark.parametrize("name", ["regex", "grammar", "schema"])
def test_walks_with_a_real_vocabulary(name):
    for max_tokens in (30, 60):
        for text in walks(holding(INNER[name]), real_vocabulary(), 2, max_tokens):
            assert_is_valid(text, INNER[name])


def test_a_vocabulary_needs_the_escapes_and_not_the_characters():
    whole = ts.JsonSchema(FORMATTED, formats={"f": listing(["a\nb", "a\tb", "ac"])})
    pieces = ['"', "a", "b", "\\", "n", "\t"]
    assert set(walks(whole, toy(pieces), 10, None)) == {'"a\\nb"'}
    with pytest.raises(ts.VocabularyError):
        ts.compile(whole, toy(['"', "a", "b", "\n"]))


def test_a_regular_format_joins_the_other_keywords():
    formats = {"f": ts.Regex("[ab]+"), "date": ts.Choice(["today"])}
    check(
        {**FORMATTED, "maxLength": 2, "pattern": "b"},
        ['"ab"'],
        ['"a"', '"abb"', '"cb"'],
        formats=formats,
    )
    check({"not": {"format": "f"}}, ['"c"', '""'], ['"ab"', "1"], formats=formats)
    check({"propertyNames": {"format": "f"}}, ['{"ab":1}'], ['{"c":1}'], formats=formats)
    check({"items": FORMATTED, "uniqueItems": True}, ['["a","b"]'], ['["a","a"]'], formats=formats)
    check({"format": "date"}, ['"today"', "1"], ['"2024-01-01"'], formats=formats)


def test_a_grammar_joins_what_takes_no_string_from_it():
    formats = {"f": NESTED, "g": RECORD}
    check({**FORMATTED, "minLength": 1}, ['"[]"'], ['""'], formats=formats)
    check({"format": "f", "enum": ["[]", "["]}, ['"[]"'], ['"["', '"1"'], formats=formats)
    check({"enum": ["[]", "["], "not": {"format": "f"}}, ['"["'], ['"[]"'], formats=formats)
    either = {"anyOf": [FORMATTED, {"type": "string", "format": "g"}, {"enum": ["[x", None]}]}
    check(either, ['"[]"', '"[x"', "null", dump('{"a":"bc"}')], ['"["', '"{}"'], formats=formats)
    branches = [
        {"properties": {"kind": {"const": name}, "text": {"format": name}}, "required": ["kind"]}
        for name in formats
    ]
    tagged = {"type": "object", "oneOf": branches}
    check(tagged, ['{"kind":"f","text":"1"}'], ['{"kind":"g","text":"1"}'], formats=formats)
    index, rng = ts.compile(ts.JsonSchema(either, formats=formats), vocabulary()), random.Random(3)
    for max_tokens in [None, 4, 6, 12] * 4:
        for text, allowed in steps(matcher := index.matcher(max_tokens), rng, 12):
            taken = [at for at in range(len(TOKENS)) if matcher.fork().advance(at)]
            assert allowed == taken if max_tokens is None else {*allowed} <= {*taken}, text


def field(schema):
    return {"properties": {"a": schema}}


@pytest.mark.parametrize(
    ("schema", "location", "reason"),
    [
        (field({**FORMATTED, "maxLength": 9}), "/properties/a/format", "a length"),
        (
            {"allOf": [field(FORMATTED), field({"pattern": "1"})]},
            "/allOf/0/properties/a/format",
            "`pattern`",
        ),
        (field({"not": {"format": "f"}}), "/properties/a/not/format", "under `not`"),
        ({"if": field(FORMATTED), "then": {"required": ["b"]}}, "/if/properties/a/format", "`if`"),
        ({"oneOf": [{"type": ["string", "null"]}, FORMATTED]}, "/oneOf/1/format", "`oneOf`"),
        ({"allOf": [FORMATTED, {"format": "g"}]}, "/allOf/0/format", "another such format"),
        ({"items": field(FORMATTED), "uniqueItems": True}, "/items/properties/a/format", "differ"),
        ({**FORMATTED, "not": {"const": "1"}}, "/format", "differ"),
        ({"propertyNames": {"format": "f"}}, "/propertyNames/format", "keys"),
        (field({"format": "token"}), "/properties/a/format", "special token"),
        (field({"format": "capped"}), "/properties/a/format", "max_tokens"),
        ({"x-tokensieve": {"regex": "("}}, "/x-tokensieve/regex", "at position"),
        ({"x-tokensieve": {"lark": "start: x"}}, "/x-tokensieve/lark", "line 1"),
        ({"x-tokensieve": {"choice": [1]}}, "/x-tokensieve/choice", "expected a string"),
        ({"x-tokensieve": {"regex": "a", "flags": "i"}}, "/x-tokensieve/flags", "does not go"),
        ({"x-tokensieve": "a"}, "/x-tokensieve", "one of"),
        (
            {"x-tokensieve": {"json_schema": {"type": 1}}},
            "/x-tokensieve/json_schema/type",
            "a type",
        ),
    ],
)
def test_what_cannot_be_exact_is_refused_or_dropped(schema, location, reason):
    formats = {"f": NESTED, "g": RECORD, "token": ts.Token(5), "capped": ts.Text(max_tokens=3)}
    with pytest.raises(ts.ConstraintError, match=reason) as caught:
        ts.JsonSchema(schema, formats=formats)
    assert caught.value.location == location
    assert not isinstance(caught.value, ts.LimitError)
    lenient = ts.JsonSchema(schema, formats=formats, unsupported="warn")
    assert any("is dropped" in warning for warning in lenient.warnings)
    ts.compile(lenient, vocabulary())


def test_formats_nest_only_so_deep():
    schema = {"type": "integer"}
    for _ in range(200):
        schema = {"x-tokensieve": {"json_schema": schema}}
    with pytest.raises(ts.LimitError, match="8 deep"):
        ts.JsonSchema(schema)
    with pytest.raises(TypeError, match="names to constraints"):
        ts.JsonSchema(True, formats={"f": "[a-z]+"})


@pytest.mark.parametrize(
    ("inline", "valid", "invalid"),
    [
        ({"regex": r"\d+\n"}, "12\n", "12"),
        ({"choice": ["a", '"']}, '"', "b"),
        ({"lark": 'start: "(" start* ")"'}, "(())", "(()"),
        ({"gbnf": 'root ::= "(" root* ")"'}, "(())", "(()"),
        ({"json_schema": {"items": {"$ref": "#"}, "type": "array"}}, "[[]]", "[1]"),
        ({"json_schema": FORMATTED}, '"ab"', '"c"'),
        ({"quote": 'say "no" twice'}, '"no"', "never"),
        ({"quote": "abcab", "unique": True, "min_chars": 2, "max_chars": 3}, "abc", "ab"),
    ],
)
def test_a_schema_may_spell_out_its_format(inline, valid, invalid):
    schema = {"type": "string", "x-tokensieve": inline}
    check(schema, [dump(valid)], [dump(invalid)], formats={"f": ts.Regex("[ab]+")})


def test_content_keywords_stay_annotations():
    schema = {"contentMediaType": "application/json", "contentSchema": {"type": "integer"}}
    assert ts.JsonSchema(schema).matches('"x"')
    (warning,) = ts.JsonSchema(schema).warnings
    assert "x-tokensieve" in warning


def test_an_explanation_says_what_the_format_wanted():
    why = holding(NESTED).explain(text := '{"a": "[1\\n[2}", "c": 1}')
    assert (why.path, text[why.offset]) == ("/a", "}")
    assert "the format f" in why.expected
    assert '"]"' in why.notes[0]


def test_formats_are_part_of_equality_and_storage(tmp_path):
    whole = holding(INNER["twice"])
    assert whole == holding(pickle.loads(pickle.dumps(INNER["twice"]))) != holding(NESTED)
    assert hash(whole) == hash(pickle.loads(pickle.dumps(whole)))
    assert ts.JsonSchema(True, formats={}) == ts.JsonSchema(True)
    ts.compile(whole, vocabulary()).save(tmp_path / "index")
    for text in whole.examples(3):
        loaded = ts.Index.load(tmp_path / "index", vocabulary()).matcher()
        assert not loaded.fork().advance_text('{"a": "x')
        assert loaded.advance_text(text)
