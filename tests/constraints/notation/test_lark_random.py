"""Random Lark grammars, against the `lark` package."""

import random

import lark
import pytest
from lark_oracle import all_texts, earley, parses, random_body
from support.walking import vocabulary, walks

import tokensieve as ts

# No alternative of a pattern is a prefix of a later one: Lark would never try the later one.
PATTERNS = [
    *("/a+/", "/[ab]+/", "/ab?/", "/b[ac]*/", "/(ab)+/", "/a.*?c/", "/c{1,2}/", "/[^a ]/"),
    *('"a".."b"', '"ab" | "a"', '"c"+ "a"?', '"a"~2', "/a.*?b/ | /c+/"),
]
IGNORED = ["", "", '%ignore " "', "%ignore / +/", '%ignore " "\n%ignore /cc/']
REPEATS = ["?", "*", "+", "~2", "~0..2"]


def random_grammar(rng, ignored):
    atoms = ['"a"', '"b"', '"c"', '"ab"', "X", "Y", "start", "p", "q", "pair{p, X}"]
    lines = [f"{name}: {random_body(rng, atoms, REPEATS, 1)}" for name in ("start", "p", "q")]
    lines.append(rng.choice(["pair{l, r}: l r | r", "pair{l, r}: [l] r -> both"]))
    lines += [f"{name}{rng.choice(['', '', '.2'])}: {rng.choice(PATTERNS)}" for name in "XY"]
    return "\n".join([*lines, ignored, ""])


def grammars(seed, make_parser):
    """Grammars that Lark takes, each with its parser."""
    rng = random.Random(seed)
    while True:
        grammar = random_grammar(rng, rng.choice(IGNORED))
        try:
            yield grammar, make_parser(grammar)
        except lark.GrammarError:
            continue


@pytest.mark.parametrize("seed", range(60))
def test_membership_agrees_with_earley(seed):
    grammar, parser = next(grammars(seed, earley))
    texts = list(all_texts("abc ", 3))
    try:
        constraint = ts.Lark(grammar, lexer="exact")
    except ts.ConstraintError:
        assert not any(parses(parser, text) for text in texts), grammar
        return
    # Longer texts: some that match, and each of those with one character changed.
    rng = random.Random(seed)
    for text in set(walks(constraint, vocabulary("abc "), 8, 24, seed)):
        at = rng.randint(0, len(text))
        texts += [text[:9], text[:at][-4:] + rng.choice("abc ") + text[at + 1 :][:4]]
    wrong = [text for text in texts if constraint.matches(text) != parses(parser, text)]
    assert wrong == [], grammar


def strict_lalr(grammar):
    """Lark settles a shift/reduce conflict by dropping parses, unless it is told to refuse."""
    parser = lark.Lark(grammar, parser="lalr")
    lark.parsers.lalr_parser.LALR_Parser(parser.parser.parser_conf, strict=True)
    return parser


@pytest.mark.parametrize("seed", range(60))
def test_greedy_walks_parse_with_lalr(seed):
    vocab = vocabulary([*"abc ", "ab", "ba", "aa", "c ", " a", "abc"])
    for grammar, parser in grammars(seed, strict_lalr):
        try:
            constraint = ts.Lark(grammar, lexer="greedy")
        except ts.ConstraintError:
            continue
        texts = set(walks(constraint, vocab, 30, 30, seed))
        assert [text for text in texts if not parses(parser, text)] == [], grammar
        if len(texts) > 1:
            return
