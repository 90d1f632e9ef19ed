"""Vocabularies that lack a digit, or have a character only inside longer tokens."""

import itertools
import random

import pytest
from support.walking import vocabulary

import tokensieve as ts

NAMED = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
RANGE = {"type": "integer", "minimum": 12, "maximum": 20}
LIST = ts.Lark('start: "[" (ITEM ",")* "]"\nITEM: /a|bc/\n%ignore " "')


def texts_of(index, pieces, most):
    """The texts of up to `most` tokens that the masks allow, none of which may be empty."""
    found, pending = set(), [((), index.matcher())]
    while pending:
        tokens, matcher = pending.pop()
        allowed = matcher.allowed_tokens().tolist()
        assert allowed, tokens
        assert allowed == [token for token in range(len(pieces) + 1) if matcher.validate([token])]
        assert not matcher.closed_by_budget
        for token in allowed:
            if token == len(pieces):
                found.add(tokens)
            elif len(tokens) < most:
                fork = matcher.fork()
                assert fork.advance(token)
                pending.append(((*tokens, token), fork))
    return found


@pytest.mark.parametrize(
    ("constraint", "pieces"),
    [
        (ts.JsonSchema(RANGE), ["1", "2"]),
        (ts.JsonSchema({"type": "integer", "multipleOf": 5, "maximum": 99}), ["1", "25", "3"]),
        (ts.JsonSchema(NAMED), ['{"name": ', '"Ann"', '"B', 'o"}', "}", '{"na']),
        (
            ts.JsonSchema(NAMED | {"additionalProperties": False}),
            ['{"', 'name":"', "a", 'b"}', "n"],
        ),
        ("n=" + ts.JsonSchema(RANGE), ["n", "=", "1", "2", "=2"]),
        (ts.Regex("a+bc|ad"), ["a", "ab", "b", "cx", "aad", "ad"]),
        (ts.Regex("é+|a"), [b"\xc3", b"\xa9\xc3", "a"]),
        (LIST, ["[", "[b", "a,", "b", "c,]", "a", " ", ",]"]),
    ],
)
def test_masks_allow_just_the_runs_of_tokens_that_can_finish(constraint, pieces):
    spelled = [piece if isinstance(piece, bytes) else piece.encode() for piece in pieces]
    runs = (run for n in range(5) for run in itertools.product(range(len(pieces)), repeat=n))
    expected = {run for run in runs if constraint.matches(b"".join(spelled[t] for t in run))}
    assert expected
    assert texts_of(ts.compile(constraint, vocabulary(pieces)), pieces, 4) == expected


def test_a_string_that_no_token_closes_is_never_opened():
    schema = {"anyOf": [{"type": "string"}, {"const": 1}]}
    matcher = ts.compile(schema, vocabulary(['"a', "a", "b", "1"])).matcher()
    assert matcher.allowed_tokens().tolist() == [3]


def test_a_character_is_not_begun_if_its_last_token_would_pass_a_cap():
    pieces = [b'\xa9"', b" \xc3"]
    index = ts.compile(ts.Text(max_tokens=1), vocabulary(pieces))
    assert texts_of(index, pieces, 3) == {()}


def test_a_long_way_round_is_found():
    schema = {"type": "array", "items": NAMED, "minItems": 6}
    pieces = ["[", '{"name": "', "Ann", "Bob", ' "}', ", ", "]"]
    matcher, rng, text = ts.compile(schema, vocabulary(pieces)).matcher(), random.Random(0), ""
    while (token := rng.choice(matcher.allowed_tokens().tolist())) < len(pieces):
        assert matcher.advance(token)
        text += pieces[token]
    assert ts.JsonSchema(schema).matches(text)


@pytest.mark.parametrize(
    ("constraint", "pieces"),
    [(RANGE, ["2", "3"]), (ts.Regex("ab"), ["ba", "a"]), (LIST, ["[a", "a]", ",,"])],
)
def test_a_vocabulary_that_spells_no_text_is_refused(constraint, pieces):
    with pytest.raises(ts.VocabularyError, match="cannot spell"):
        ts.compile(constraint, vocabulary(pieces))
