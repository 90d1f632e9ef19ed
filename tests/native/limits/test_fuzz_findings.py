"""Inputs on which a fuzz target failed, with others of their kind."""

import itertools
import random

import pytest

import tokensieve as ts

BLOCKS = """
start: line+
line: "a" _NL | "if:" _NL _INDENT line+ _DEDENT
_NL: /{}/
%declare _INDENT _DEDENT
"""


def walk(constraint, vocab, max_tokens, seeds=30):
    """Random walks all end in time, in a text that matches."""
    index = ts.compile(constraint, vocab)
    for rng in map(random.Random, range(seeds)):
        matcher, text = index.matcher(max_tokens), bytearray()
        while (token := rng.choice(matcher.allowed_tokens())) != 256:
            assert matcher.advance(token)
            text.append(token)
        assert len(text) < max_tokens
        assert constraint.matches(bytes(text))


@pytest.mark.parametrize(
    "newline",
    [r"end(\n[\t ]*)+", r"(;\n *)+", r"\r\n *", r"(\n\t*)+", r"\n\t*", r"(\n(    )*)+", r"\n(  )*"],
)
def test_any_kind_of_newline_closes_in_time(newline, byte_vocab):
    walk(ts.Lark(BLOCKS.format(newline), indent=True), byte_vocab, 70)


@pytest.mark.parametrize("newline", [r"\n", r"\n {0,4}", "; *"])
def test_a_newline_that_cannot_hold_indentation_is_refused(newline):
    with pytest.raises(ts.ConstraintError, match=r"all the blanks after it.*line 4"):
        ts.Lark(BLOCKS.format(newline), indent=True)


@pytest.mark.parametrize("rival", ["aaa", "aaaa", "AAA"])
def test_a_budget_is_met_where_a_longest_match_rules_out_the_cheapest_text(rival, byte_vocab):
    walk(ts.Lark(f'start: "{rival}"? B~7\nB: /ab?/i', lexer="greedy"), byte_vocab, 9)


@pytest.mark.parametrize(("word", "end"), [("é", "ß"), (r"\x00", r"\x01")])
def test_ignored_text_that_swallows_a_terminal_leads_to_no_dead_end(word, end, byte_vocab):
    grammar = 'start: "{}" "a"\n%ignore /#[^{}]*/'
    walk(ts.Lark(grammar.format(word, end)), byte_vocab, 12)
    walk(ts.Lark(grammar.format(word, word)), byte_vocab, 12)


@pytest.mark.parametrize(
    "start", ["WORD LINE? | LINE", "(WORD | LINE)~0..3", "x LINE*\nx: WORD | LINE"]
)
def test_a_terminal_that_a_beaten_rival_would_never_let_end_is_left_out(start, byte_vocab):
    grammar = f"start: {start}\nWORD.2: /[a-c]+/\nLINE: /{{}}*;/"
    walk(ts.Lark(grammar.format("[^;]"), lexer="greedy"), byte_vocab, 12)
    walk(ts.Lark(grammar.format("[^;a-c]"), lexer="greedy"), byte_vocab, 12)


@pytest.mark.parametrize("max_tokens", [8, 14, 30])
@pytest.mark.parametrize("second", ['("a" | "!"~11)', "/a|!{11}/", '/a?/ "!"~11'])
def test_a_budget_is_met_where_ignored_text_swallows_the_cheapest_text(
    second, max_tokens, byte_vocab
):
    grammar = ts.Lark(f'start: "a" {second} | "b"\n%ignore /[2-z\\n]+/')
    walk(grammar, byte_vocab, max_tokens)


@pytest.mark.parametrize("max_tokens", [10, 14, 45])
@pytest.mark.parametrize(
    ("grammar", "lexer"),
    [
        ("start: B~4\nB: /xyz-*|--/", "greedy"),
        ("start: B~4\nB: /xyz(?!-)|--/", "exact"),
        ('start: N ("e" ("5" | "xyzw") | "!")\nN: /[0-9](e[0-9])?/', "greedy"),
    ],
)
def test_a_budget_is_met_where_a_guard_blocks_the_cheapest_text(
    grammar, lexer, max_tokens, byte_vocab
):
    walk(ts.Lark(grammar, lexer=lexer), byte_vocab, max_tokens)


@pytest.mark.parametrize("missing", [0x00, 0xF1])
def test_a_character_that_no_token_spells_does_not_end_a_comment(missing):
    tokens = [b"<gone>" if byte == missing else bytes([byte]) for byte in range(256)]
    vocab = ts.Vocabulary([*tokens, b"<end>"], eos_token_ids=[256], special_token_ids=[missing])
    grammar = ts.Lark('start: "=" /[é\\x01a]/ "\\n"\n%ignore /#[^\\n]*/')
    matcher = ts.compile(grammar, vocab).matcher()
    assert not matcher.advance_text("=#")
    assert matcher.advance_text("=é# why\n")
    assert matcher.is_complete


@pytest.mark.parametrize("opening", ["_NL? _INDENT", "_NL* _INDENT+", '(_NL | "x") _INDENT'])
def test_an_indent_is_sought_only_after_a_newline(opening, byte_vocab):
    grammar = (
        BLOCKS.format(r"(\n *)+").replace("_NL _INDENT", opening).replace('"a" _NL', '"abc" _NL')
    )
    walk(ts.Lark(grammar, indent=True), byte_vocab, 20)


def test_confirming_many_long_completions_stays_within_a_step():
    words = ["".join(letters) for letters in itertools.product("abcdefghijklmnop", repeat=3)]
    tokens = [*(bytes([byte]) for byte in range(256)), *map(str.encode, words), b"<end>"]
    vocab = ts.Vocabulary(tokens, eos_token_ids=[len(tokens) - 1])
    longer = "|".join(word + word[::-1] for word in words)
    grammar = ts.Lark(f"start: W B~3000\nW: /{longer}/\nB: /XYZ(?!-)|--/")
    allowed = ts.compile(grammar, vocab).matcher(max_tokens=9000).allowed_tokens()
    assert len(allowed) == 16 + len(words)


@pytest.mark.parametrize(
    ("grammar", "doomed", "viable"),
    [
        ('start: A\nA: /a$/\n%ignore "\\n-"', "a\n", "a"),
        ('start: A ("bd" | "c")\nA: /a(?!bd)/', "ab", "ac"),
        ('start: A ("b" "d" | "c")\nA: /a(?!bd)/', "ab", "ac"),
        ('start: A ("é" "dd" | "c")\nA: /a(?!édd)/', "aé", "ac"),
    ],
)
def test_no_token_begins_a_terminal_that_look_ahead_will_stop(grammar, doomed, viable):
    tokens = [*(bytes([byte]) for byte in range(256)), doomed.encode(), b"<end>"]
    vocab = ts.Vocabulary(tokens, eos_token_ids=[len(tokens) - 1])
    matcher = ts.compile(ts.Lark(grammar), vocab).matcher()
    assert len(tokens) - 2 not in matcher.allowed_tokens()
    assert ts.Lark(grammar).explain(doomed).offset == 1
    assert not matcher.advance_text(doomed)
    assert matcher.advance_text("a")
    assert matcher.allowed_tokens().tolist() == [*viable[1:].encode(), len(tokens) - 1][:1]
