"""Masks of grammars and composed constraints, against a trial of every token."""

import itertools
import random
from functools import cache, partial

import pytest
from random_grammars import LETTERS, Earley, random_rules, written
from rich_constraints import CONSTRAINTS, POINT, draw, seamy_vocab
from support import models
from support.walking import vocabulary

import tokensieve as ts

PIECES = [
    *("".join(p) for n in (1, 2) for p in itertools.product(LETTERS + " ", repeat=n)),
    *["abc", "aab", "a b", " ab", "bca", "ccc", "cab a", "abab", "  a", "bbcc", "aaaaa"],
]


def taken(matcher, tokens):
    return [token for token in tokens if matcher.validate([token])]


@pytest.mark.parametrize("notation", ["gbnf", "lark", "lark-ignoring"])
def test_masks_of_random_grammars_agree_with_an_earley_parser(notation):
    vocab, rng, judged = vocabulary(PIECES), random.Random(notation), 0
    for _ in range(30):
        rules, gap = random_rules(rng), " " if notation == "lark-ignoring" else None
        source, oracle = written(rules, notation != "gbnf"), Earley(rules, gap)
        source += "" if gap is None else rng.choice(['%ignore " "', "%ignore / +/"])
        kind = ts.Gbnf if notation == "gbnf" else partial(ts.Lark, lexer="exact")
        if oracle.is_empty:
            with pytest.raises(ts.ConstraintError, match="can never finish"):
                kind(source)
            continue
        matcher, chart, text = ts.compile(kind(source), vocab).matcher(), oracle.start(), ""
        while len(text) < 7:
            charts = [oracle.after(chart, piece) for piece in PIECES]
            expected = [token for token, after in enumerate(charts) if after]
            ending = [len(PIECES)] * oracle.is_complete(chart)
            assert matcher.allowed_tokens().tolist() == expected + ending, (source, text)
            judged += 1
            if not expected:
                break
            token = rng.choice(expected)
            assert matcher.advance(token)
            chart, text = charts[token], text + PIECES[token]
    assert judged > 50


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_a_mask_holds_exactly_the_tokens_that_can_be_taken(name):
    vocab, rng = seamy_vocab(), random.Random(name)
    index = ts.compile(CONSTRAINTS[name](), vocab)
    for _ in range(8):
        matcher, text = index.matcher(), b""
        for _ in range(25):
            allowed = matcher.allowed_tokens().tolist()
            assert allowed, f"dead end after {text!r}"
            assert allowed == taken(matcher, range(vocab.size)), text
            token = draw(rng, vocab, allowed)
            assert matcher.advance(token)
            text += vocab.token_bytes(token)


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_a_budget_closes_every_text_in_time(name):
    constraint, vocab, rng = CONSTRAINTS[name](), seamy_vocab(), random.Random(name)
    index, narrowed = ts.compile(constraint, vocab), 0
    with pytest.raises(ts.BudgetError) as refusal:
        index.matcher(max_tokens=0)
    for slack in [0, 1, 2, 4, 7, 12, 20, 30]:
        budget = refusal.value.needed + slack
        matcher, text, used = index.matcher(max_tokens=budget), b"", 0
        while not matcher.is_finished:
            allowed = matcher.allowed_tokens().tolist()
            assert allowed, f"dead end after {text!r}"
            assert allowed == taken(matcher, range(vocab.size)), (text, budget - used)
            token = draw(rng, vocab, allowed)
            assert matcher.advance(token)
            text, used = text + vocab.token_bytes(token), used + 1
        assert used <= budget
        assert constraint.matches(text.removesuffix(b"<end>")), text
        narrowed += matcher.closed_by_budget
    assert narrowed


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_warming_and_a_roomy_budget_change_no_mask(name):
    vocab, rng = seamy_vocab(), random.Random(name)
    cold, warm = (ts.compile(CONSTRAINTS[name](), vocab) for _ in range(2))
    warm.warm()
    matchers = [cold.matcher(), warm.matcher(), warm.matcher(max_tokens=10_000)]
    for _ in range(60):
        first, *others = (matcher.allowed_tokens().tolist() for matcher in matchers)
        assert others == [first, first]
        token = draw(rng, vocab, first)
        assert all(matcher.advance(token) for matcher in matchers)
    assert not matchers[2].closed_by_budget


@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        (CONSTRAINTS["python"], 'if é:\n  f("日")\n'),
        (lambda: "Point:" + ts.JsonSchema(POINT) + ts.Text(), 'Point:{"x": 1, "s": ["é"]}.'),
    ],
    ids=["python", "schema"],
)
def test_masks_over_a_real_vocabulary(constraint, text):
    tokenizer = models.tokenizer(models.SMOLLM)
    vocab = ts.Vocabulary.from_tokenizer(tokenizer)
    matcher = ts.compile(constraint(), vocab).matcher()
    for token in tokenizer.encode(text):
        assert matcher.allowed_tokens().tolist() == taken(matcher, range(vocab.size))
        assert matcher.advance(token)


SIFTED = {
    "names": lambda: ts.Lark(
        'start: (NAME | "if"i | NUMBER "." | TEXT)+\nNAME: /[a-zé][a-z7é]*/\n'
        "NUMBER: /\\d+/\nTEXT: /\\.[^.]*\\./\n%ignore / +/"
    ),
    "greedy": lambda: ts.Lark(
        'start: (NAME | NUMBER | ".")+\nNAME: /[a-z]\\w*/\nNUMBER: /7+(\\.7+)?/\n%ignore " "',
        lexer="greedy",
    ),
    "letters": lambda: ts.Gbnf(
        'root ::= item (" " item)*\n'
        'item ::= [A-Z] [a-z]* | [a-z]{2,4} "7" | "." [^.]{3,9} root? "."'
    ),
    "regex": lambda: ts.Regex(r"(?:\. [A-Z][^.]{4,12}\.7| [a-z]+)+"),
}


@cache
def large_vocab():
    """So many tokens, with and without a first space, that masks are sifted in bulk."""
    words = ("".join(chars) for n in range(1, 6) for chars in itertools.product("aifZ7.", repeat=n))
    others = [a + b + c for a in ["", "a", ".", " "] for b in "é水 " for c in ["", "i", ".", " "]]
    texts = [
        space + text for text in [*words, *others, "a" * 20, "f" * 20 + "."] for space in ["", " "]
    ]
    partial = [b"a\xc3", b" \xc3", b" a\xe6\xb0", b".\xe6", b"\xa9a"]
    tokens = [*(bytes([byte]) for byte in range(256)), *map(str.encode, texts), *partial]
    return ts.Vocabulary([*tokens, b"<end>"], eos_token_ids=[len(tokens)])


@pytest.mark.parametrize("budget", [None, 7])
@pytest.mark.parametrize("name", SIFTED)
def test_masks_that_are_sifted_in_bulk(name, budget):
    vocab, rng = large_vocab(), random.Random(name)
    index = ts.compile(SIFTED[name](), vocab)
    for _ in range(3):
        matcher, text = index.matcher(max_tokens=budget), b""
        for _ in range(6):
            allowed = matcher.allowed_tokens().tolist()
            assert allowed == taken(matcher, range(vocab.size)), text
            single = [token for token in allowed if token < 128 and chr(token) in "aiZ7. "]
            token = rng.choice(rng.choice([single, allowed]) or allowed)
            assert matcher.advance(token)
            text += vocab.token_bytes(token)
