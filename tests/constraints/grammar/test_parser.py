"""What the general parser promises: any recursion, guards, indentation and limits."""

import inspect
import random
import shlex
import string
import textwrap

import pytest
from rich_constraints import CONSTRAINTS, PYTHON_LARK, seamy_vocab
from support import models
from support.walking import admits, vocabulary, walks

import tokensieve as ts


@pytest.mark.parametrize(
    ("rules", "text"),
    [
        ('start: start "+" "1" | "1"', "1+" * 50_000 + "1"),
        ('start: "1" "+" start | "1"', "1+" * 50_000 + "1"),
        ('start: "1" more\nmore: "+" start |', "1+" * 50_000 + "1"),
        ('start: "(" start ")" | "x"', "(" * 50_000 + "x" + ")" * 50_000),
        ('start: start start | "(" start ")" | start |', "(()())" * 20),
    ],
    ids=["left", "right", "mutual", "nested", "cyclic"],
)
def test_recursion_of_every_kind(rules, text, byte_vocab):
    # Ignoring something keeps the rules from becoming one lexeme.
    matcher = ts.compile(ts.Lark(rules + '\n%ignore " "'), byte_vocab).matcher(max_tokens=200_000)
    assert matcher.advance_text(text[:-1])
    assert not matcher.is_complete
    assert ord(text[-1]) in matcher.allowed_tokens()
    assert matcher.advance_text(text[-1])
    assert matcher.is_complete


def test_rules_that_are_regular_together_keep_their_language():
    no_aba = ts.Gbnf("""
        root ::= [^a] root | "a" one | ""
        one ::= [^ab] root | "a" one | "b" two | ""
        two ::= [^a] root | ""
    """)
    rng = random.Random(0)
    texts = ["".join(rng.choices("aabx", k=rng.randrange(9))) for _ in range(300)]
    assert [no_aba.matches(text) for text in texts] == ["aba" not in text for text in texts]


def test_too_much_ambiguity_fails_one_step_and_changes_nothing(byte_vocab):
    grammar = ts.Lark('start: start start start | start start | "a"\n%ignore " "')
    matcher = ts.compile(grammar, byte_vocab).matcher()
    assert matcher.advance_text("a")
    with pytest.raises(ts.StepLimitError, match="so ambiguous"):
        matcher.advance_text("a" * 100_000)
    assert matcher.allowed_tokens().tolist() == [ord(" "), ord("a"), 256]


def test_values_that_may_divide_anywhere_stay_few(byte_vocab):
    numbers = ts.JsonSchema({"type": "integer"}).repeat(1, None)
    assert admits(ts.compile(numbers, byte_vocab), b"1234567890" * 6)


def test_a_look_ahead_with_no_end_works_over_a_real_vocabulary():
    tokenizer = models.tokenizer(models.SMOLLM)
    grammar = ts.Lark('start: A /[^!]*/ "!"\nA: /a(?!.*the)/')
    index = ts.compile(grammar, ts.Vocabulary.from_tokenizer(tokenizer))
    assert admits(index, tokenizer.encode("a cat on that mat!"))
    matcher = index.matcher()
    assert matcher.advance_text("a cat on")
    allowed = set(matcher.allowed_tokens().tolist())
    assert allowed == {token for token in range(index.vocab.size) if matcher.validate([token])}
    assert tokenizer.encode(" the")[0] not in allowed


def test_forced_bytes_run_across_terminals_and_rules(byte_vocab):
    grammar = ts.Gbnf('root ::= "é(" root ")" | "é[" [0-9]+ "]" end\nend ::= " €" | " ₽"')
    matcher = ts.compile(grammar, byte_vocab).matcher()
    assert matcher.forced_bytes() == "é".encode()
    assert matcher.advance_text("é(é[1]")
    assert matcher.forced_bytes() == " €".encode()[:-1]
    assert matcher.advance_text(" €")
    assert matcher.forced_bytes() == b")"


@pytest.mark.parametrize(
    ("grammar", "accepted", "refused"),
    [
        ('start: /if\\b/ /[a-z]+/\n%ignore " "', ["if x"], ["ifx"]),
        ('start: /[a-z]+/ /\\bin/\n%ignore " "', ["a in"], ["ain"]),
        ('start: /a(?!bc)/ /b+/ "c"?', ["ab", "abbc"], ["abc"]),
        ('start: "<" /.+?(?=>>)/ ">>" ">"?', ["<a>b>>", "<a>>>"], ["<a>>b>>"]),
        ('start: "a" "é"\n%ignore / +/', ["a é", " a  é "], ["a e"]),
        ('start: /a/ "b"\n%ignore /#[^\\n]*/\n%ignore "\\n"', ["a#\nb"], ["a#b"]),
    ],
)
def test_terminals_see_the_text_around_them(grammar, accepted, refused, byte_vocab):
    index = ts.compile(ts.Lark(grammar), byte_vocab)
    assert [text for text in accepted + refused if admits(index, text.encode())] == accepted


@pytest.mark.parametrize(
    ("grammar", "prefix", "byte"),
    [
        # A comment runs to a line's end, which may not come here.
        ('start: "a" /\\w/ "\\n"\n%ignore /#[^\\n\\x00]*/', "a", "#"),
        # What is ignored only before a letter cannot come last.
        ('start: "a"+\n%ignore /-(?=a)/\n%ignore " "', "a-", " "),
        # Without "1", the name could only be the keyword.
        ('start: /(?!in\\b)[a-z]{2}\\b/ "."', "i", "n"),
    ],
)
def test_a_guard_leads_into_no_dead_end(grammar, prefix, byte, byte_vocab):
    matcher = ts.compile(ts.Lark(grammar), byte_vocab).matcher()
    assert matcher.advance_text(prefix)
    assert ord(byte) not in matcher.allowed_tokens()
    assert len(matcher.allowed_tokens())


@pytest.mark.parametrize(
    ("grammar", "options", "reason"),
    [
        (
            "start: W W\nW: /[a-z]+/",
            {"lexer": "greedy"},
            "W cannot be separated from the terminal W",
        ),
        ('start: Y "aa"\nY: /b(?!a)/', {}, "Y cannot be separated"),
        ('start: "SELECT" NAME\nNAME: /\\b[a-z]+/', {}, "separated from the terminal NAME"),
        ('start: "a" "bc"\n%ignore /#[^\\n]*/', {}, "word boundary"),
        ('start: "x" /(?<=xx)y/', {}, "only one character before"),
        ('start: "(" rest\nrest: ")" _NEWLINE\n_NEWLINE: /\\n+/', {"indent": True}, "bracket"),
        ('start: "a" loop\nloop: "b" loop', {}, "`loop` can never finish"),
    ],
)
def test_what_cannot_be_enforced_is_refused_with_its_place(grammar, options, reason):
    with pytest.raises(ts.ConstraintError, match=rf"{reason}.*\(line \d"):
        ts.Lark(grammar, **options)


@pytest.mark.parametrize(
    ("grammar", "text"),
    [
        ('start: "SELECT" NAME\nNAME: /\\b[a-z]+/\n%ignore " "', "SELECT a"),
        ("start: /[a ]+/ /\\b[a-z]+/", "a b"),
        ('start: (A | "b")+\nA: /a(?=b)/', "bab"),
        ('start: A "."\nA: /a|b+(?!\\.)|b+c/', "bbc."),
    ],
)
def test_look_around_that_leaves_a_way_on_is_kept(grammar, text):
    assert ts.Lark(grammar).matches(text)


@pytest.mark.parametrize(
    ("grammar", "lexer", "texts", "clash"),
    [
        ('start: "a" | Y start\nY: /b[ac]*/', "greedy", {"a"}, "Y cannot be separated"),
        ('start: "x" A | "y"\nA: /a(?=b)/', "exact", {"y"}, "A cannot be separated from the end"),
        ('start: "x" A "."\nA: /a|bb(?!\\.)/', "exact", {"xa."}, None),
        ('start: A " " | A B\nA: /a(?!b)/\nB: "b"', "exact", {"a "}, "from the terminal B"),
    ],
)
def test_masks_steer_around_terminals_that_cannot_meet(grammar, lexer, texts, clash, byte_vocab):
    constraint = ts.Lark(grammar, lexer=lexer)
    assert set(walks(constraint, byte_vocab, 30, None)) == texts
    assert (
        any(clash in warning for warning in constraint.warnings)
        if clash
        else not constraint.warnings
    )


QUERY = """
start: "SELECT" item ("," item)* "FROM" NAME ("LIMIT" NUMBER NUMBER?)?
item: NAME | "*" | NAME "(" item ")" | "#" DIGIT+
NAME: /[^\\W\\d]\\w*/
%import common (NUMBER, DIGIT)
%ignore " "
"""


@pytest.mark.parametrize(
    ("text", "is_in_words"),
    [
        ("SELECT a FROM b", True),
        ("SELECT*,f(x)FROM é", True),
        ("SELECT #12 FROM b LIMIT 1.5 2", True),
        ("SELECT aFROM b", False),
        ("SELECTa FROM b", False),
        ("SELECT a FROMé", False),
        ("SELECT éFROM b", False),
        ("SELECT #1FROM b", False),
        ("SELECT a FROM b LIMIT1", False),
    ],
)
def test_words_do_not_run_together_where_text_is_ignored(text, is_in_words, byte_vocab):
    assert ts.Lark(QUERY, lexer="exact").matches(text)
    assert ts.Lark(QUERY).matches(text) == is_in_words
    assert admits(ts.compile(ts.Lark(QUERY), byte_vocab), text.encode()) == is_in_words


def test_an_explanation_says_that_words_must_be_parted():
    assert "cannot run together" in str(ts.Lark(QUERY).explain("SELECTa FROM b"))


def test_a_number_or_a_name_is_not_divided_in_two():
    pair = ts.Lark('start: NUMBER NUMBER\n%import common.NUMBER\n%ignore " "')
    assert [text for text in ["1 2", "12", "1.5", "1. .5"] if pair.matches(text)] == [
        "1 2",
        "1. .5",
    ]


def test_scripts_without_spaces_need_none():
    assert ts.Lark('start: "打开" ("门" | "客厅")\n%ignore " "').matches("打开客厅")


def test_a_longest_match_takes_nothing_from_the_next_part():
    sums = ts.Lark('start: NUMBER ("+" NUMBER)*\n%import common.NUMBER\n%ignore " "')
    assert (sums + ".").matches("1+2.")
    assert (ts.Lark('start: /[^\\s()]+/\n%ignore " "') + "</a>").matches("x</a>")


@pytest.mark.parametrize("after", ["```", "\n```", "END", ts.JsonSchema({})])
def test_python_may_be_followed_by_another_part(after, byte_vocab):
    fenced = "```python\n" + ts.grammars.python() + after
    ending = after if isinstance(after, str) else "{}"
    assert admits(ts.compile(fenced, byte_vocab), f"```python\nif a:\n  b\n{ending}".encode())
    assert all(map(fenced.matches, walks(fenced, byte_vocab, 10, 40)))


@pytest.mark.parametrize("max_tokens", [None, 6])
@pytest.mark.parametrize(
    "grammar",
    [
        ts.Gbnf('root ::= line{1,10}\nline ::= [^\\n]+ "\\n"?'),
        ts.Lark('start: (W " "?)~5..40\nW: /\\S+/'),
        ts.Lark('start: /./~1..100\n%ignore " "'),
    ],
)
def test_every_token_is_read_where_the_cache_would_take_too_long(grammar, max_tokens):
    tokenizer = models.tokenizer(models.SMOLLM)
    vocab = ts.Vocabulary.from_tokenizer(tokenizer)
    matcher = ts.compile(grammar, vocab).matcher(max_tokens)
    for token in tokenizer.encode("The quick brown"):
        allowed = matcher.allowed_tokens().tolist()
        assert allowed == [token for token in range(vocab.size) if matcher.validate([token])]
        assert matcher.advance(token)


def test_a_grammar_that_ignores_nothing_describes_characters():
    grammar = 'start: "0x" /[0-9a-f]+/ "px"'
    assert ts.Lark(grammar).matches("0xffpx")
    assert ts.Lark(grammar) == ts.Lark(grammar, lexer="exact")
    assert ts.Lark(QUERY) != ts.Lark(QUERY, lexer="exact")


def test_a_rule_that_never_finishes_is_reported_and_never_entered(byte_vocab):
    grammar = ts.Lark('start: "a" | "b" loop\nloop: "c" loop')
    assert grammar.warnings == ["the rule `loop` can never finish, so it is never used"]
    assert ts.compile(grammar, byte_vocab).matcher().allowed_tokens().tolist() == [ord("a")]


@pytest.mark.parametrize("name", ["indentation", "greedy-indentation"])
def test_indentation(name):
    accepted = [
        "a:\n b\n c:\n    d\ne\n",
        "a:\n\tb\n        c\n",
        "a (\nb\n    c)\n",
        "a:\n\n #\n b\n",
    ]
    refused = ["a:\nb\n", "a\n b\n", "a:\n  b\n c\n", "a:\n b", "a:\n b #\n  c\n"]
    index = ts.compile(CONSTRAINTS[name](), seamy_vocab())
    assert [text for text in accepted + refused if admits(index, text.encode())] == accepted


def test_larks_python_grammar_follows_real_files():
    tokenizer = models.tokenizer(models.SMOLLM)
    grammar = ts.Lark(PYTHON_LARK, start="file_input", indent=True)
    index = ts.compile(grammar, ts.Vocabulary.from_tokenizer(tokenizer))
    for source in map(inspect.getsource, [shlex, textwrap]):
        assert admits(index, tokenizer.encode(source))
        for old, new in [
            ("):\n", ")\n"),
            ("\n        self.", "\n         self."),
            ("(self", "((self"),
        ]:
            assert not admits(index, tokenizer.encode(new.join(source.rsplit(old, 1))))


def test_budgets_close_grammars_whose_terminals_look_ahead():
    vocab = vocabulary([*string.ascii_letters, *"1 .,()*+#\\\n:", "SELECT ", " IN", " FROM t"])
    for grammar in [ts.grammars.sql(), ts.grammars.python()]:
        assert all(map(grammar.matches, walks(grammar, vocab, 150, 20)))


@pytest.mark.parametrize("ending", ["", '"c"'])
def test_a_line_end_of_one_line_leads_to_no_dead_end(ending):
    rules = f'start: s+ {ending}\ns: "a" _NEWLINE | "b" _NEWLINE _INDENT s+ _DEDENT\n'
    grammar = ts.Lark(rules + "_NEWLINE: /\\n */\n%declare _INDENT _DEDENT", indent=True)
    vocab = vocabulary([*"abc\n ", "  ", "\n ", "a\n ", " a"])
    matcher = ts.compile(grammar, vocab).matcher()
    assert matcher.advance_text("a\n")
    assert not {4, 5, 8} & set(matcher.allowed_tokens().tolist())
    assert not matcher.advance_text(" ")
    for budget in (8, 17, 30):
        texts = set(walks(grammar, vocab, 60, budget))
        assert all(map(grammar.matches, texts))
    assert any("\n  a\n  a" in text for text in texts)
    matcher = ts.compile(grammar, vocab).matcher(max_tokens=17)
    assert matcher.advance_text("b\n")
    while 4 in matcher.allowed_tokens():
        assert matcher.advance(4)
    assert 0 in matcher.allowed_tokens()
