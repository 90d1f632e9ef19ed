"""GBNF: each feature, and random grammars against the same ones in the `lark` package."""

import pickle
import random
import re

import lark
import pytest
from lark_oracle import all_texts, earley, parses, random_body
from support.walking import admits, vocabulary

import tokensieve as ts

# A grammar, a regular expression for its texts, and the characters of the texts to try.
FEATURES = {
    "counts": ('root ::= "a"{2} "b"{1,} | "c"{ 0 , 2 } | "ab"{,1}', "aab+|c{0,2}|ab", "abc"),
    "stacked-repeats": ('root ::= "a"{2}+ "b"+?', "(aa)+b*", "ab"),
    "classes": (r"root ::= [^a-b\n] [a-] | [\]\-^]", r"[^ab\n][a-]|[\]^-]", "a-]^\n"),
    "regex-syntax-is-text": (r'root ::= [&&~.] "(.)" | [[:a]', r"[&~.]\(\.\)|[\[:a]", "&(.)["),
    "any": ("root ::= . [^]", "(?s)..", "a\n🦊"),
    "escapes": (r'root ::= "\xe9\"" | [\u0100-\U0001F98A] "\\"', r'é"|[Ā-🦊]\\', 'é"🦊\\'),
    "surrogates": (r"root ::= [^\ud800-\udfff] [a-\udfff]", "(?s).[a-\ud7ff]", "a\ue000A"),
    "empty": ('root ::= | "a" () "" x\nx ::=', "a?", "ab"),
    "comments": ('# a\nroot ::= "#" # "b"\n  | [#] x # |\nx ::= "b" #', "#b?", "#b"),
    "lines": ('root ::=\n(\n"a"\n|\n"b"\n)\n  x |\n\n"c"\nx ::= "a"', "[ab]a|c", "abc"),
    "indented-rules": ('  root ::= A-b a_b\n  A-b ::= "a"\n  a_b ::= "b"', "ab", "ab"),
    "line-in-string": ('root ::= "a\r\nb"', "a\nb", "a\r\nb"),
    "left-recursion": ('root ::= root "a" | "b"', "ba*", "ab"),
    "giving-back": ('root ::= [ab]+ "ab"', "[ab]+ab", "ab"),
    "later-wins": ('root ::= "a"\nroot ::= "b"', "b", "ab"),
}


@pytest.mark.parametrize("name", FEATURES)
def test_feature(name):
    grammar, pattern, alphabet = FEATURES[name]
    texts = list(all_texts(alphabet, 4))
    expected = [text for text in texts if re.fullmatch(pattern, text)]
    assert expected
    assert list(filter(ts.Gbnf(grammar).matches, texts)) == expected


def as_lark(grammar):
    grammar = grammar.replace("::=", ":").replace("{2}", "~2").replace("{1,3}", "~1..3")
    return re.sub(r"\[.*?\]", r"/\g<0>/", grammar)


@pytest.mark.parametrize("seed", range(40))
def test_random_grammar_agrees_with_lark(seed):
    rng, parser = random.Random(seed), None
    atoms = ['"a"', '"b"', '"ab"', '"c"', "[ab]", "[^a]", "root", "p", "q"]
    while parser is None:
        bodies = [random_body(rng, atoms, ["?", "*", "+", "{2}", "{1,3}"], 1) for _ in range(3)]
        grammar = "root ::= {}\np ::= {}\nq ::= {}\n".format(*bodies)
        try:
            parser = earley(as_lark(grammar), start="root")
        except lark.GrammarError:
            continue
    texts = [*all_texts("abc", 3), *("".join(rng.choices("abc", k=6)) for _ in range(10))]
    expected = [text for text in texts if parses(parser, text)]
    try:
        found = list(filter(ts.Gbnf(grammar).matches, texts))
    except ts.ConstraintError:
        found = []
    assert found == expected, grammar


@pytest.mark.parametrize(("opening", "closing"), [("<t>", "</t>"), ("<[3]>", "<[4,5-5]>")])
def test_tokens(opening, closing):
    vocab = vocabulary(["a", "b", "<t>a"], specials=["<t>", "</t>", "<x>", "<y>"])
    index = ts.compile(ts.Gbnf(f'root ::= {opening} !{closing}* {closing} "b"'), vocab)
    assert admits(index, [3, 0, 1, 4, 1])
    assert admits(index, [3, 4, 1])
    assert not admits(index, [2, 4, 1])
    assert not admits(index, [3, 4, 4, 1])
    assert not admits(index, [3, 6, 4, 1])


def test_optional_groups_nest_deeply():
    constraint = ts.Gbnf("root ::= " + '("a" ' * 2000 + ")?" * 2000)
    assert [constraint.matches("a" * n) for n in (0, 2000, 2001)] == [True, True, False]


def test_equality_and_pickling():
    constraint = ts.Gbnf('a ::= "a"\nb ::= "b"', start="b")
    copy = pickle.loads(pickle.dumps(constraint))
    assert len({constraint, copy, ts.Gbnf('a ::= "a"\nb ::= "b"', start="a")}) == 2
    assert copy.matches("b")
