"""Sums, unions, repeats, intersections and complements; free text and special tokens."""

import itertools
import pickle
import random
import re
from dataclasses import dataclass

import pytest
from support.walking import admits, vocabulary

import tokensieve as ts

PIECES = [*'abx<>/tik.,{}":1é ', "ab", "</", "ik>", "b</tik>", '</tik>{"', "1}.", "xx"]
SPECIALS = ["</tik>", "<|tag|>"]
VOCAB = vocabulary(PIECES, SPECIALS)
IDS = {piece: token for token, piece in enumerate([*PIECES, *SPECIALS, "<end>"])}


@dataclass
class Box:
    x: int


def matcher_after(constraint, *pieces, **options):
    matcher = ts.compile(constraint, VOCAB).matcher(**options)
    assert all(matcher.advance(IDS[piece]) for piece in pieces)
    return matcher


def allowed(matcher):
    return {VOCAB.token_bytes(token).decode() for token in matcher.allowed_tokens()}


def random_regular(rng, depth, texts):
    """A constraint, and which of `texts` it has. Every part of one of those is one too."""
    if depth == 0:
        pattern = rng.choice(["a", "b*", "ab?", "[ab]{2}", "(ab)+", ""])
        return ts.Regex(pattern), {text for text in texts if re.fullmatch(pattern, text)}
    (a, of_a), (b, of_b) = (random_regular(rng, rng.randrange(depth), texts) for _ in range(2))

    def joined(*sets):
        return {"".join(parts) for parts in itertools.product(*sets)} & texts

    match rng.choice("+|&~*"):
        case "+":
            return a + b, joined(of_a, of_b)
        case "|":
            return a | b, of_a | of_b
        case "&":
            return a & b, of_a & of_b
        case "~":
            return ~a, texts - of_a
    return a.repeat(0, 2, separator=b), {""} | of_a | joined(joined(of_a, of_b), of_a)


def test_operators_agree_with_sets():
    texts = {"".join(p) for n in range(6) for p in itertools.product("ab", repeat=n)}
    rng = random.Random(0)
    for _ in range(300):
        constraint, expected = random_regular(rng, 4, texts)
        assert {text for text in texts if constraint.matches(text)} == expected, constraint
        if expected:
            index = ts.compile(constraint, VOCAB)
            assert {text for text in texts if admits(index, map(IDS.get, text))} == expected


@pytest.mark.parametrize(("least", "most"), [(0, 0), (0, 1), (1, 1), (3, None), (33, 70), (0, 101)])
@pytest.mark.parametrize("separator", [None, ","])
def test_repeats_count_exactly(least, most, separator):
    repeated = ts.JsonSchema({"const": []}).repeat(least, most, separator)
    counts = [n for n in range(110) if repeated.matches((separator or "").join(["[]"] * n))]
    assert counts == list(range(least, 110 if most is None else most + 1))


def test_a_huge_count_costs_little():
    repeated = ts.JsonSchema({"const": 1}).repeat(3, 4_000_000_000, separator=",")
    assert allowed(matcher_after(repeated, "1", ",", "1")) == {","}
    assert allowed(matcher_after(repeated, *"1," * 200, "1")) == {",", "<end>"}


@pytest.mark.parametrize(
    ("text", "accepted", "refused"),
    [
        (ts.Text(), ["", "é\n\0"], [b"\xff"]),
        (ts.Text("aba"), ["aba", "abbaba", "aaba"], ["", "ab", "ababa", "abax"]),
        (ts.Text(["ab", "x"]), ["ab", "aax", "x"], ["xab", "abx"]),
        (ts.Text(".", excluding=["no"]), ["on."], ["no.", "on"]),
        (ts.Text(excluding="no"), ["", "n", "on"], ["not"]),
        (ts.Text(".", max_tokens=1), ["as long as it likes."], []),
    ],
)
def test_free_text_ends_at_its_first_delimiter(text, accepted, refused):
    assert all(map(text.matches, accepted))
    assert not any(map(text.matches, refused))


def test_the_cap_forces_the_delimiter():
    thought = ts.Text(until="x.", max_tokens=2) + "1"
    assert "a" in allowed(matcher_after(thought, "ab"))
    assert matcher_after(thought, "ab", "ab").forced_bytes() == b"x.1"
    assert matcher_after(thought, "ab", "xx").forced_bytes() == b".1"
    assert matcher_after(ts.Text(until=".", max_tokens=0)).forced_bytes() == b"."
    assert allowed(matcher_after(ts.Text(max_tokens=1) + ",", "ab")) == {","}
    assert allowed(matcher_after(ts.Text(max_tokens=1), "ab")) == {"<end>"}


def test_the_cap_counts_text_as_its_fewest_tokens_and_rolls_back():
    matcher = matcher_after(ts.Text(until=".", max_tokens=2))
    assert not matcher.advance_text("ababab")
    assert matcher.advance_text("abab")
    assert allowed(matcher) == {"."}
    matcher.rollback(1)
    assert matcher.advance_text("ab")
    assert "a" in allowed(matcher)


def test_the_cap_lets_a_character_finish(byte_vocab):
    matcher = ts.compile(ts.Text(until=".", max_tokens=1), byte_vocab).matcher()
    assert all(matcher.advance(byte) for byte in "€".encode())
    assert matcher.allowed_tokens().tolist() == [ord(".")]


def test_a_delimiter_admits_its_special_token_and_its_text():
    thought = ts.Text(until="</tik>", max_tokens=1) + Box
    assert allowed(matcher_after(thought, "a")) == {"<", "</", '</tik>{"', "</tik>"}
    for pieces in [["a", "</tik>"], ["b</tik>"], ["a", "</", "t", "ik>"]]:
        assert allowed(matcher_after(thought, *pieces)) == {"{"}
    assert allowed(matcher_after("a</tik>b" + ts.Regex("x"), "a", "</tik>")) == {"b"}
    assert allowed(matcher_after(ts.Text(until=".</tik>,"), "a", ".", "</tik>")) == {","}


@pytest.mark.parametrize(
    "constraint",
    [ts.Choice(["</tik>"]), ts.Regex("</tik>"), ts.Text(), ts.Gbnf('root ::= "</tik>"')],
)
def test_nothing_else_admits_a_special_token(constraint):
    matcher = matcher_after(constraint + ".")
    assert "</tik>" not in allowed(matcher)
    assert not matcher.advance(IDS["</tik>"])


@pytest.mark.parametrize("token", ["<|tag|>", IDS["<|tag|>"]])
def test_a_token_is_only_that_token(token):
    constraint = "a" + ts.Token(token) + "b"
    assert allowed(matcher_after(constraint, "a")) == {"<|tag|>"}
    assert matcher_after(constraint).forced_bytes() == b"a"
    assert matcher_after(constraint, "a", "<|tag|>", "b", max_tokens=4).is_complete


def test_an_end_token_that_is_named_finishes_the_text():
    matcher = matcher_after("a" + ts.Token("<end>"), "a")
    assert not matcher.is_complete
    assert matcher.advance(IDS["<end>"])
    assert matcher.is_finished
    assert allowed(matcher) == {"<end>"}


@pytest.mark.parametrize("token", ["<|missing|>", 10_000])
def test_an_unknown_token_is_named(token):
    with pytest.raises(ts.VocabularyError, match=re.escape(str(token))):
        ts.compile(ts.Token(token), VOCAB)


def test_parts_that_cannot_be_spelled_are_left_out_or_named():
    assert allowed(matcher_after("a" + (ts.Regex("b+") + "z" | "x"), "a")) == {"x"}
    with pytest.raises(ts.VocabularyError, match="'z'"):
        ts.compile(ts.Regex("b+") + "z", VOCAB)


def test_a_token_straddles_both_edges_of_a_schema():
    constraint = ts.Text(until="</tik>") + Box + "."
    assert matcher_after(constraint, '</tik>{"', "x", '"', ":", "1}.").is_complete


def test_the_value_of_a_sum_is_that_of_its_structured_part():
    thought = "<think>" + ts.Text(until="</think>")
    assert (thought + Box).parse('<think>{"x": 1} é</think>{"x": 2}') == Box(2)
    assert (ts.Text() + int + ts.Text()).parse("about 120 or so") == 120
    assert ("none" | "= " + ts.JsonSchema(Box)).parse('= {"x": 3}') == Box(3)
    assert ("none" | ts.JsonSchema(Box)).parse("none") == "none"
    assert (ts.JsonSchema(int) + "," + int).parse("1,2") == "1,2"
    with pytest.raises(ts.NoValidOutput):
        (thought + Box).parse("<think>")


def test_each_use_of_a_shared_part_has_its_own_place_in_a_union():
    number, digits = ts.JsonSchema(int), ts.Regex("[0-9]+")
    either = "a" + (number | digits) | "b" + (digits | number)
    assert (either.parse("a7"), either.parse("b7")) == (7, "7")


def test_a_value_is_found_at_the_greatest_depth():
    constraint = ts.JsonSchema(int)
    for _ in range(100):
        constraint = "(" + constraint + ")" | "none"
    assert constraint.parse("(" * 100 + "7" + ")" * 100) == 7


def test_composed_constraints_are_values():
    def build(cap):
        word = ts.Regex("[a-z]+") & ~ts.Choice(["no"])
        text = ts.Text("</tik>", cap, excluding=["x"])
        return ts.Token(3) | "a" + text + word.repeat(1, 2, ",") + Box

    copy = pickle.loads(pickle.dumps(build(5)))
    assert copy == build(5) != build(6)
    assert hash(copy) == hash(build(5))
    assert copy.matches('a</tik>on,it{"x": 1}')
    assert repr("a" + ts.Text(".").repeat(1)) == "('a' + Text(until='.').repeat(1, None))"


def test_warnings_of_parts_are_kept_once():
    schema = ts.JsonSchema({"type": "string", "format": "colour"})
    assert (schema + "," + schema).warnings == schema.warnings != []


def test_an_empty_intersection_matches_nothing_and_does_not_compile():
    empty = ts.Regex("a") & ts.Regex("b")
    assert not empty.matches("a")
    assert (empty | "x").matches("x")
    for constraint in [empty, empty + "x"]:
        with pytest.raises(ts.ConstraintError, match="no text"):
            ts.compile(constraint, VOCAB)


def nested(depth):
    constraint = ts.Regex("a")
    for _ in range(depth):
        constraint = ("b" + constraint).repeat(0, 1)
    return constraint


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: ~ts.JsonSchema(int), ts.ConstraintError, "not a schema"),
        (lambda: ts.Text() & ts.Lark('start: "a"'), ts.ConstraintError, "not a grammar"),
        (lambda: ~ts.Token("<s>"), ts.ConstraintError, "not a special token"),
        (lambda: ~ts.Text(max_tokens=3), ts.ConstraintError, "max_tokens"),
        (lambda: ~(ts.Regex("a(?!b)") + "b"), ts.ConstraintError, "look-around"),
        (lambda: ts.Text() & "a", TypeError, "unsupported operand"),
        (lambda: ts.Text() + 3, TypeError, "not a schema"),
        (lambda: ts.Text(""), ts.ConstraintError, "empty string"),
        (lambda: ts.Text(3), TypeError, "until must be a str"),
        (lambda: ts.Text(max_tokens=-1), ts.ConstraintError, "max_tokens must be from 0"),
        (lambda: ts.Text().repeat(3, 2), ts.ConstraintError, "minimum"),
        (lambda: ts.Text().repeat(1.5), TypeError, "min must be an int"),
        (lambda: ts.Token(""), ts.ConstraintError, "empty"),
        (lambda: nested(101), ts.LimitError, "200 nested"),
    ],
)
def test_misuse_is_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_optional_reasoning_keeps_the_calls_inside_it():
    thought = "<think>" + ts.Text(until="</think>")
    call = '<tool_call>{"name": "Box", "arguments": {"x": 1}}</tool_call>'
    for lead in (thought.repeat(0, 1), thought.repeat(), "" | thought):
        reply = lead + ts.Regex(" *") + ts.Tools([Box])
        assert reply.parse(f"<think>{call}</think>no") == []
        assert len(reply.parse(f"<think>{call}</think> {call}")) == len(reply.parse(call)) == 1
    assert len((ts.Text() + ts.Tools([Box])).parse(call)) == 1


def test_a_cap_under_intersection_forces_a_shortest_ending():
    capped = ts.Text(max_tokens=2) & ts.Regex("a{4,8}")
    assert allowed(matcher_after(capped, *"aaa")) == {"a"}
    assert allowed(matcher_after(capped, *"aaaa")) == {"<end>"}


@pytest.mark.parametrize(
    "options",
    [
        {"until": ["</tik>", "."], "excluding": "/"},
        {"until": ["tik", "</tik>"]},
        {"until": "</tik>", "excluding": ["a<", "b</tik>"]},
    ],
)
def test_a_special_token_ends_text_only_where_its_spelling_would(options):
    text = ts.Text(**options)
    for before in "abx":
        is_admitted = matcher_after(text, before).advance(IDS["</tik>"])
        assert is_admitted == text.matches(f"{before}</tik>")
