"""`Quote`: its masks against a list of all its texts, and what else a constraint can do."""

import copy
import gc
import json
import pickle
import random
import weakref
from typing import Annotated

import pytest
from pydantic import BaseModel
from support.walking import admits, vocabulary, walks

import tokensieve as ts

SOURCES = [
    "banana",
    "aaaaaa",
    "abab abab",
    'a"b\\a"\nb',
    '\\n\n"\\"\t\x01\x1f\\u',
    "é😀a😁é😀",
    "日本語の日本\x7f\x80",
    "\0a\0\U0010ffff\ud7ff\ue000",
    'a", "b"}',
    "x",
]
OPTIONS = [
    {},
    {"min_chars": 0, "max_chars": 2},
    {"min_chars": 3},
    {"unique": True},
    {"unique": True, "max_chars": 2},
    {"unique": True, "min_chars": 3, "max_chars": 4},
    {"unique": True, "min_chars": 0},
]


def passages(source, min_chars=1, max_chars=None, unique=False):
    ends = range(len(source) + 1)
    runs = [source[start:end] for start in ends for end in ends[start:]]
    most = len(source) if max_chars is None else max_chars
    fit = (run for run in runs if min_chars <= len(run) <= most)
    return {run for run in fit if not unique or runs.count(run) == 1}


def spelt(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def field(quote, **keywords):
    schema = {"type": "string", "format": "quote", **keywords}
    schema = {"type": "object", "properties": {"a": schema}, "required": ["a"]}
    options = {"whitespace": "compact", "extra_properties": False}
    return ts.JsonSchema(schema, formats={"quote": quote}, **options)


# Where a quote may stand: the constraint, and its texts for one passage.
PLACES = {
    "alone": (lambda quote: quote, lambda text: [text]),
    "composed": (lambda quote: "a" + quote + ts.Choice(['"', "a"]), lambda t: [f'a{t}"', f"a{t}a"]),
    "intersected": (lambda quote: quote & ts.Regex("(?s).*"), lambda text: [text]),
    "field": (field, lambda text: [spelt({"a": text})]),
}


def pieces_of(texts, rng):
    """Every byte, and runs of the texts' bytes that are cut anywhere, some joined to others."""
    texts, runs = sorted(texts), []
    for _ in range(120):
        text = rng.choice(texts)
        start = rng.randrange(len(text) + 1)
        runs.append(text[start : start + rng.randint(2, 7)])
    runs += [rng.choice(runs)[:2] + rng.choice(runs)[:3] for _ in range(40)]
    return sorted({*runs, *(bytes([byte]) for byte in range(256))} - {b""})


def assert_masks(constraint, texts, pieces):
    """Visits each prefix that tokens reach."""
    starts = {text[:end] for text in texts for end in range(len(text) + 1)}
    pending, seen = [(b"", ts.compile(constraint, vocabulary(pieces)).matcher())], set()
    while pending:
        text, matcher = pending.pop()
        wanted = [token for token, piece in enumerate(pieces) if text + piece in starts]
        assert matcher.allowed_tokens().tolist() == wanted + [len(pieces)] * (text in texts), text
        for token in wanted:
            after = matcher.fork()
            assert after.advance(token)
            if (longer := text + pieces[token]) not in seen:
                seen.add(longer)
                pending.append((longer, after))


def cases(source, place):
    build, write = PLACES[place]
    for options in OPTIONS:
        if allowed := passages(source, **options):
            texts = {text.encode() for passage in allowed for text in write(passage)}
            yield build(ts.Quote(source, **options)), texts
        else:
            with pytest.raises(ts.ConstraintError, match=r"min_chars|just once"):
                ts.Quote(source, **options)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("source", SOURCES)
def test_masks_agree_with_a_list_of_the_passages(source, place):
    rng = random.Random(0)
    for constraint, texts in cases(source, place):
        assert_masks(constraint, texts, pieces_of(texts, rng))


@pytest.mark.parametrize("place", ["alone", "field"])
def test_masks_on_a_source_with_many_repeats_and_many_letters(place):
    rng, (build, write) = random.Random(1), PLACES[place]
    rare = [chr(0x4E00 + 29 * n) for n in range(260)]
    source = "".join(rng.choices("aaaab\n", k=300)) + "".join("a" + char for char in rare) + "aba"
    for options in [{"max_chars": 2}, {"unique": True, "min_chars": 2, "max_chars": 3}]:
        least, most = options.get("min_chars", 1), options["max_chars"]
        runs = {source[at : at + n] for at in range(len(source)) for n in range(least, most + 1)}
        runs = {run for run in runs if len(run) >= least}
        if "unique" in options:
            runs = {run for run in runs if source.find(run) == source.rfind(run)}
        texts = {text.encode() for run in runs for text in write(run)}
        assert_masks(build(ts.Quote(source, **options)), texts, pieces_of(texts, rng))


@pytest.mark.parametrize("place", PLACES)
def test_no_passage_needs_a_character_that_the_vocabulary_lacks(place):
    (build, write), source = PLACES[place], "abxabbxbaab"
    pieces = [piece.encode() for piece in [*'ab{}":', "ab", "bb", 'b"']]
    for options in OPTIONS:
        allowed = {passage for passage in passages(source, **options) if "x" not in passage}
        texts = {text.encode() for passage in allowed for text in write(passage)}
        assert_masks(build(ts.Quote(source, **options)), texts, pieces)
    with pytest.raises(ts.Error, match="'x'"):
        ts.compile(build(ts.Quote("xx")), vocabulary(pieces))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("source", SOURCES[1:7])
def test_a_budget_closes_on_a_passage(source, place):
    rng = random.Random(2)
    for constraint, texts in cases(source, place):
        vocab = vocabulary(pieces_of(texts, rng))
        for more in (0, 1, 3):
            # Some texts of the fewest characters have more bytes than others.
            fewest = min(len(text.decode()) for text in texts)
            most = max(len(text) for text in texts if len(text.decode()) <= fewest + 5)
            assert {text.encode() for text in walks(constraint, vocab, 4, most + 1 + more)} <= texts


@pytest.mark.parametrize("place", ["alone", "field"])
def test_a_budget_keeps_a_unique_passage_out_of_a_long_repeat(byte_vocab, place):
    (build, write), block = PLACES[place], "abcdefghijklmnopqrst"
    index = ts.compile(build(ts.Quote(f"{block}1{block}2", unique=True)), byte_vocab)
    head, tail = write("|")[0].split("|")
    matcher = index.matcher(max_tokens=len(head) + 4 + len(tail) + 1)
    assert all(matcher.advance(byte) for byte in head.encode())
    assert bytes(matcher.allowed_tokens().tolist()) == b"12rst"


def test_a_quote_keeps_its_meaning_through_escapes(byte_vocab):
    for source in SOURCES[3:7]:
        for options in OPTIONS[:4]:
            escaped = ts.Quote(source, **options)._language.escaped()
            index, allowed = escaped.compile(byte_vocab), passages(source, **options)
            for text in passages(source, 0) | passages(source[::-1]):
                for spelling in (spelt(text), json.dumps(text)):
                    assert admits(index, spelling.encode()) == (text in allowed), spelling
            for seed in range(5):
                matcher, rng, written = index.matcher(40), random.Random(seed), []
                while not matcher.is_finished:
                    written.append(rng.choice(matcher.allowed_tokens().tolist()))
                    assert matcher.advance(written[-1])
                assert json.loads(bytes(written[:-1])) in allowed


def test_keywords_beside_a_quote_narrow_it():
    source, pieces = "ab 12 ab 3", [bytes([byte]) for byte in range(256)]
    for keywords, is_kept in [
        ({"minLength": 3, "maxLength": 4}, lambda text: 3 <= len(text) <= 4),
        ({"pattern": "^[0-9]+$"}, str.isdigit),
        ({"not": {"const": "12"}}, lambda text: text != "12"),
        ({"enum": ["ab", "b 1", "ba"]}, lambda text: text == "b 1"),
    ]:
        kept = filter(is_kept, passages(source, unique=True))
        texts = {spelt({"a": text}).encode() for text in kept}
        assert_masks(field(ts.Quote(source, unique=True), **keywords), texts, pieces)


def test_unique_items_run_out_of_passages():
    item = {"type": "string", "format": "quote"}
    schema = {"type": "array", "items": item, "uniqueItems": True, "minItems": 2}
    array = ts.JsonSchema(schema, whitespace="compact", formats={"quote": ts.Quote("aaa", 2)})
    assert_masks(
        array,
        {b'["aa","aaa"]', b'["aaa","aa"]'},
        [b"a", b"aa", b'a"', *(bytes([b]) for b in b'[]",')],
    )


def test_a_negated_quote_allows_what_the_source_lacks():
    schema = {"type": "string", "not": {"format": "quote"}}
    others = ts.JsonSchema(schema, formats={"quote": ts.Quote("banana")})
    for text in ["", "nan", "nab", "banana", "bananas", "x"]:
        assert others.matches(json.dumps(text)) == (text not in passages("banana"))
        assert (~ts.Quote("banana")).matches(text) == (text not in passages("banana"))


def test_bytes_are_forced_only_while_the_passage_cannot_end(byte_vocab):
    source = "one two. one twé!"
    for options, start, forced in [
        ({}, "one two", b""),
        ({"unique": True}, "on", b"e tw"),
        ({"unique": True}, "one two", b""),
        ({"min_chars": 6}, "two", b". o"),
    ]:
        matcher = ts.compile(ts.Quote(source, **options), byte_vocab).matcher()
        assert matcher.advance_text(start)
        assert matcher.forced_bytes() == forced
    matcher = ts.compile(ts.Quote(source), byte_vocab).matcher()
    assert matcher.advance(0xC3)
    assert matcher.forced_bytes() == b"\xa9"


def test_a_span_has_the_offsets_of_the_first_occurrence():
    source = "😀 é the floor, the second floor"
    span = ts.Quote(source).parse(b"floor")
    assert (span, span.start, span.end) == ("floor", 8, 13)
    assert isinstance(span, ts.Span)
    for twin in (copy.copy(span), copy.deepcopy(span), pickle.loads(pickle.dumps(span))):
        assert (type(twin), twin, twin.start, twin.end) == (ts.Span, "floor", 8, 13)
    assert json.dumps({span: span}) == '{"floor": "floor"}'
    assert ("Answer: " + ts.Quote(source) + "\n").parse("Answer: second\n").start == 19
    assert (ts.Choice(["none"]) | ts.Quote(source)).parse("é").start == 2
    assert field(ts.Quote(source)).parse('{"a":"the s"}')["a"].start == 15
    with pytest.raises(ts.NoValidOutput, match="does not have this text"):
        ts.Quote(source).parse("the third floor")


def test_each_quoted_string_of_a_value_is_a_span_of_its_own_source():
    def citing(name):
        return {"properties": {"in": {"const": name}, "text": {"$ref": f"#/$defs/{name}"}}}

    inline = {"x-tokensieve": {"quote": "a fox, a fox!", "min_chars": 4, "unique": True}}
    row = {"prefixItems": [{"type": "string"}, inline], "items": {"$ref": "urn:x#/anyOf/1"}}
    schema = {
        "$defs": {"a": {"format": "a"}, "b": {"format": "b"}},
        "properties": {"cited": {"items": {"anyOf": [citing("a"), citing("b")]}}, "row": row},
        "additionalProperties": {"anyOf": [{"format": "a"}, {"format": "b"}]},
    }
    formats = {"a": ts.Quote("fox"), "b": ts.Choice(["none"]) | ts.Quote("the fox")}
    resources = {"urn:x": {"anyOf": [False, {"format": "b"}]}}
    constraint = ts.JsonSchema(schema, resources=resources, formats=formats)
    cited = [{"in": "a", "text": "fox"}, {"in": "b", "text": "fox"}]
    given = {"cited": cited, "row": ["fox", "fox!", "fox", "none"], "either": "fox", "b": "he"}
    value = constraint.parse(json.dumps(given))
    strings = [*(it["text"] for it in value["cited"]), *value["row"], value["either"], value["b"]]
    starts = [string.start if isinstance(string, ts.Span) else None for string in strings]
    assert value == given
    assert starts == [0, 4, None, 9, 4, None, None, 1]
    assert not any(constraint.matches(json.dumps({"row": ["", it]})) for it in ["a fox", "x!"])


@pytest.mark.parametrize("form", ["hermes", "qwen_xml"])
def test_an_edit_names_one_place(byte_vocab, form):
    source = 'x = "1"\ny = "1"\n'
    old = ts.Quote(source, unique=True)

    class Edit(BaseModel):
        old_string: Annotated[str, old]

    properties = {"old_string": {"type": "string", "format": "old"}}
    parameters = {"type": "object", "properties": properties, "required": ["old_string"]}
    for tool in (Edit, {"name": "Edit", "parameters": parameters}):
        tools = ts.Tools([tool], form, "required", parallel=False, formats={"old": old})
        for text in walks(tools, byte_vocab, 10, 150):
            span = tools.parse(text)[0].arguments["old_string"]
            assert span in passages(source, unique=True)
            assert source[span.start : span.end] == span


def test_a_model_writes_a_span():
    model = ts.TableModel([*"abc ", "ab", "b c"], lambda _: [1 / 7] * 7)
    quote = ts.Quote("cab cab a", 3)

    @ts.program
    async def cite(p):
        return await p.gen(quote, where=ts.where.words(1, 1), max_tokens=6)

    for span in (ts.generate(model, "a", quote, max_tokens=6).value, cite().run(model).value):
        assert quote.source[span.start : span.end] == span
        assert len(span) >= 3


@pytest.mark.parametrize(
    ("options", "text", "offset", "expected", "note"),
    [
        ({}, "the red fax", 9, '"ox, the red hen" or the end of the text', "does not have"),
        ({}, "", 0, "a passage of the source", "at least 1 "),
        ({"unique": True}, "the red", 7, '" fox, the red hen"', "2 times"),
        ({"max_chars": 3}, "red fox", 3, "the end of the text", "at most 3 "),
    ],
)
def test_an_explanation_says_how_the_source_goes_on(options, text, offset, expected, note):
    why = ts.Quote("the red fox, the red hen", **options).explain(text)
    assert (why.ok, why.offset, why.expected) == (False, offset, expected)
    assert note in why.notes[0]


@pytest.mark.parametrize("place", PLACES)
def test_examples_and_matches_know_the_same_texts(place):
    for constraint, texts in cases("the red fox, the red hen", place):
        assert {text.encode() for text in constraint.examples(6)} <= texts
        assert all(constraint.matches(text) for text in texts)
        assert not any(constraint.matches(text + b"!") for text in texts)


def test_it_is_a_value_with_a_short_repr():
    source = "the red fox " * 1000
    quote = ts.Quote(source, max_chars=9)
    assert quote == ts.Quote(ts.Span(source, 0), 1, 9) == pickle.loads(pickle.dumps(quote))
    assert len({quote, ts.Quote(source, 1, 9), ts.Quote(source), ts.Quote(source[1:], 1, 9)}) == 3
    assert len(repr(quote)) < 150
    assert repr(quote).endswith(", max_chars=9)")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("",), ts.ConstraintError, "the source is empty"),
        (("abc", 3, 2), ts.ConstraintError, "min_chars is greater than max_chars"),
        (("abc", -1), ts.ConstraintError, "min_chars must be from 0"),
        (("a\ud800",), ts.ConstraintError, "surrogate"),
        ((b"abc",), TypeError, "source"),
        (("abc", 1, None, "yes"), TypeError, "unique must be"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        ts.Quote(*arguments)


def test_the_empty_source_has_the_empty_passage(byte_vocab):
    for unique in (False, True):
        quote = ts.Quote("", min_chars=0, unique=unique)
        assert ts.compile(quote, byte_vocab).matcher().allowed_tokens().tolist() == [256]
        assert quote.examples(1) == [""]


def test_a_source_past_the_limit_is_refused():
    ts.set_limits(source_bytes=1000)
    with pytest.raises(ts.LimitError, match="the source exceeds the limit source_bytes=1000"):
        ts.Quote("é" * 501)


@pytest.mark.parametrize("place", ["alone", "field"])
def test_a_megabyte_of_one_letter_is_unique_only_as_a_whole(byte_vocab, place):
    (build, write), source = PLACES[place], "a" * 10**6
    index = ts.compile(build(ts.Quote(source, unique=True)), byte_vocab)
    matcher = index.matcher()
    assert matcher.advance_text(write("aaa|")[0].split("|")[0])
    assert matcher.allowed_tokens().tolist() == [ord("a")]
    with pytest.raises(ts.BudgetError):
        index.matcher(max_tokens=100)


@pytest.mark.parametrize(
    "make",
    [
        ts.Quote,
        lambda source: ts.JsonSchema({"type": "string", "x-tokensieve": {"quote": source}}),
    ],
    ids=["quote", "keyword"],
)
def test_caches_keep_few_large_sources(make):
    model, made = ts.TableModel(['"', "a", "b"], lambda _: [1, 1, 1, 1]), []
    for number in range(12):
        constraint = make("a" * 1_000_000 + "b" * number)
        assert constraint.matches(ts.generate(model, "a", constraint, max_tokens=4).text)
        made.append(weakref.ref(constraint))
    gc.collect()
    assert 1 <= sum(alive() is not None for alive in made) <= 4
