"""With `max_tokens`, every run of allowed tokens ends in a valid text, in time."""

import json
import re

import jsonschema
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tokensieve as ts

PIECES = ["ab", "abc", "aaaa", "12", " a", " yes", "  ", '{"', '":', '":"', '",', '"}', "id", "],"]
TOKENS = [bytes([byte]) for byte in range(256)] + [piece.encode() for piece in PIECES]
END = len(TOKENS)
VOCAB = ts.Vocabulary([*TOKENS, b"<end>"], [END])
PATTERNS = ["a*", "(abc)+!", r"\d{3,}-é", "x|y{9}", " a+", "yes|no", '"[^"]*"', "(a|b)*a(a|b){4}"]
SCHEMAS = [
    {"type": "string", "minLength": 3},
    {"type": "array", "items": {"type": "integer", "minimum": 100}, "minItems": 1},
    {"type": "array", "items": {"enum": ["a", "b", "c"]}, "uniqueItems": True},
    {
        "type": "object",
        "properties": {
            "id": {"type": "number"},
            "day": {"type": "string", "pattern": "^[0-9]{4}$"},
            "next": {"$ref": "#"},
        },
        "required": ["id"],
    },
    True,
]


def token(text):
    return TOKENS.index(text.encode())


def start(pattern, max_tokens, **options):
    return ts.compile(ts.Regex(pattern), VOCAB).matcher(max_tokens, **options)


def allowed(matcher):
    return set(matcher.allowed_tokens().tolist())


def longest_walk(constraint, max_tokens, drop, rng):
    """The text of a random walk that takes the end token only when nothing else is allowed."""
    index = ts.compile(constraint, VOCAB)
    try:
        matcher = index.matcher(max_tokens, drop_first_space=drop)
    except ts.BudgetError:
        assume(False)
    free, output = index.matcher(drop_first_space=drop), b""
    for _ in range(max_tokens):
        mask = allowed(matcher)
        assert mask == {token for token in range(END + 1) if matcher.validate([token])}
        assert mask <= allowed(free)
        assert mask == allowed(free) or matcher.closed_by_budget
        if mask == {END}:
            return (output.removeprefix(b" ") if drop else output).decode()
        choice = rng.choice(sorted(mask - {END}))
        assert matcher.advance(choice)
        assert free.advance(choice)
        output += TOKENS[choice]
    pytest.fail(f"{output!r} did not end in {max_tokens} tokens")


@pytest.mark.parametrize("pattern", PATTERNS)
@settings(max_examples=40)
@given(max_tokens=st.integers(2, 16), drop=st.booleans(), rng=st.randoms(use_true_random=False))
def test_a_regex_closes_in_time(pattern, max_tokens, drop, rng):
    assert re.fullmatch(pattern, longest_walk(ts.Regex(pattern), max_tokens, drop, rng))


@pytest.mark.parametrize("schema", SCHEMAS, ids=range(len(SCHEMAS)))
@settings(max_examples=40)
@given(max_tokens=st.integers(4, 30), drop=st.booleans(), rng=st.randoms(use_true_random=False))
def test_json_closes_in_time(schema, max_tokens, drop, rng):
    text = longest_walk(ts.JsonSchema(schema), max_tokens, drop, rng)
    jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize(("pattern", "needed"), [("", 1), ("abc", 2), ("x{7}", 8), ("abcabc!", 4)])
def test_the_least_budget_counts_the_end_token(pattern, needed):
    assert allowed(start(pattern, needed))
    with pytest.raises(ts.BudgetError, match=f"about {needed} tokens") as caught:
        start(pattern, needed - 1)
    assert caught.value.needed == needed


def test_a_negative_budget_is_misuse():
    with pytest.raises(ValueError, match="max_tokens cannot be negative"):
        start("a", -1)


@pytest.mark.parametrize("max_tokens", [1000, 2**32, 10**30])
def test_a_distant_limit_changes_no_mask(max_tokens):
    matcher = start("(abc)+!", max_tokens)
    assert allowed(matcher) == allowed(start("(abc)+!", None))
    assert not matcher.closed_by_budget


def test_a_text_costs_its_fewest_tokens():
    matcher = start("a*", 3)
    assert not matcher.advance_text("a" * 9)
    assert matcher.advance_text("a" * 8)
    assert allowed(matcher) == {END}


def test_rollback_restores_the_budget_and_its_flag():
    matcher = start("x*", 2)
    assert allowed(matcher) == {token("x"), END}
    assert matcher.advance(token("x"))
    assert not matcher.closed_by_budget
    assert allowed(matcher) == {END}
    assert matcher.closed_by_budget

    finished = matcher.fork()
    assert finished.advance(END)
    assert finished.closed_by_budget

    matcher.rollback(1)
    assert not matcher.closed_by_budget
    assert allowed(matcher) == {token("x"), END}


def test_a_text_that_ends_at_the_limit_by_itself_was_not_closed_by_it():
    matcher = start("x", 2)
    for expected in (token("x"), END):
        assert allowed(matcher) == {expected}
        assert matcher.advance(expected)
    assert not matcher.closed_by_budget


def test_a_dropped_space_can_shorten_the_text():
    assert allowed(start("yes", 2, drop_first_space=True)) == {token(" yes")}
    with pytest.raises(ts.BudgetError):
        start("yes", 2)


def test_a_dropped_space_can_lengthen_the_text():
    assert allowed(start(" a", 2)) == {token(" a")}
    with pytest.raises(ts.BudgetError, match="about 3 tokens"):
        start(" a", 2, drop_first_space=True)


def test_forced_tokens_fit_the_budget():
    vocab = ts.Vocabulary([*TOKENS, b"<end>"], [END], encode=lambda text: list(text.encode()))
    index = ts.compile(ts.Regex("abc"), vocab)
    assert index.matcher(4).forced_tokens() == list(b"abc")
    assert index.matcher(2).forced_tokens() == [token("abc")]


@pytest.mark.parametrize(
    ("tokens", "schema"),
    [
        (["1", "2"], {"type": "integer"}),
        (["[", "]", ",", "7"], {"type": "array", "items": {"type": "integer"}, "minItems": 6}),
        (
            ['{"a": ', ', "b": ', "3", "true", "}"],
            {"type": "object", "required": ["a", "b"], "maxProperties": 2},
        ),
    ],
)
def test_a_toy_vocabulary_closes_with_what_it_has(tokens, schema):
    vocab = ts.Vocabulary([*(token.encode() for token in tokens), b"<end>"], [len(tokens)])
    constraint = ts.JsonSchema(schema)
    for pick in (0, -1):
        matcher, text = ts.compile(constraint, vocab).matcher(max_tokens=20), ""
        for _ in range(20):
            token = matcher.allowed_tokens()[pick]
            assert matcher.advance(token)
            text += [*tokens, ""][token]
        assert matcher.is_finished
        assert constraint.matches(text)


def test_a_budget_finds_the_option_with_the_fewest_tokens():
    vocab = ts.Vocabulary([b"n", b"o", b"positive", b"<end>"], [3])
    matcher = ts.compile(ts.Choice(["no", "positive"]), vocab).matcher(max_tokens=2)
    assert matcher.allowed_tokens().tolist() == [2]


@pytest.mark.parametrize("pattern", [" a{20}", "[a-f]{32}"])
def test_the_stated_need_suffices_when_a_first_space_is_dropped(pattern):
    vocab = ts.Vocabulary([b" ", b"a", b"b", b"bb", b"<end>"], [4])
    index = ts.compile(ts.Regex(pattern), vocab)
    with pytest.raises(ts.BudgetError) as refusal:
        index.matcher(max_tokens=2, drop_first_space=True)
    assert index.matcher(refusal.value.needed, drop_first_space=True).allowed_tokens().size


@pytest.mark.parametrize("max_tokens", [6, 9, 12, 18, 30])
def test_an_escape_is_offered_where_the_vocabulary_lacks_its_usual_ending(max_tokens):
    tokens = [*(bytes([byte]) for byte in range(256) if byte != ord("b")), b"\\u", b"\\u00", b"<e>"]
    vocab = ts.Vocabulary(tokens, eos_token_ids=[len(tokens) - 1])
    matcher = ts.compile({"type": "string"}, vocab).matcher(max_tokens)
    assert matcher.advance_text('"')
    legal = [token for token in range(len(tokens)) if matcher.validate([token])]
    assert matcher.allowed_tokens().tolist() == legal
