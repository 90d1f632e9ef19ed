"""Any constraint inside a JSON string, against `json` and the constraint itself."""

import json
import random
from contextlib import suppress
from itertools import product

import pytest
from support.walking import vocabulary

import tokensieve as ts

PATCH = r"""
start: "*** Begin Patch" LF hunk+ "*** End Patch" LF?
hunk: "*** Add File: " name LF ("+" line LF)+
    | "*** Delete File: " name LF
    | "*** Update File: " name LF (("@@" | "@@ " name) LF | ("+" | "-" | " ") line LF)*
name: /(.+)/
line: /(.*)/
%import common.LF
"""
BLANKS = "\n%ignore /[ \\n\\t]+/"

# Each has the characters to try, and whether all of them may be written as \uXXXX.
CASES = {
    "literal": (ts.Choice(['a"', "\\\n", "é😀", "\x01"]), 'a"\\\né😀\x01', True),
    "classes": (ts.Regex(r"[^\\a]{2}[é-😀\x0b]?"), "a\\\né😀😁\x0b\x7f", True),
    "complement": (~ts.Regex(r"(?s).*n.*|\t"), "nt\n\t\\é", True),
    "look-around": (ts.Regex(r"(?s)(?!.*\n\n).*(?<![n\"])(?:\bt)?"), 'nt\n"é', True),
    "end": (ts.Regex(r"(?m)(?:^n$\n?)*"), 'n\n"', True),
    "text": (ts.Text(until="n\n") + ts.Text(until='"'), 'n\n"\\', True),
    "gbnf": (ts.Gbnf(r'root ::= "\"" root "\\" | [né\n]*'), '"\\né\n', True),
    "words": (ts.Lark('start: ("n" | "nt" | /t+/ | "\\"")+' + BLANKS), 'nt\n\t"', True),
    "word-ends": (ts.Lark('start: /[n\\n\\x01]+/ /t+/ "nt"?\n%ignore " "'), "nt\n\x01 ", True),
    "wide-words": (ts.Lark("start: /[né]+/ /[té]{2}/" + BLANKS), "nté\n", False),
    "wide-inside": (ts.Lark("start: /'é*'/ /n+/" + BLANKS), "'né\n", True),
    "longest": (ts.Lark('start: "n"* \n%ignore /#[^\\n]*/\n%ignore "\\n"'), 'n#\n"', True),
    "boundary": (ts.Lark(r"start: (/\bn\b/ | /[t\n\"]/)+"), 'nt\n"', True),
    "behind": (ts.Lark(r"start: (/(?<=[\n\"])t/ | /^é/ | /[n\n\"]/)+"), 'nt\n"é', False),
    "ahead": (ts.Lark(r"start: (/n(?!\n|\")/ | /t$/ | /é(?=é|n)/ | /[\n\"]/)+"), 'nt\n"é', True),
    "lazy": (ts.Lark(r"start: /(?s).*?\n/ /n?/"), "n\n\\", True),
    "greedy": (
        ts.Lark('start: (NAME "t" | "n\\n" "n")+\nNAME: /[n\\n]+/', lexer="greedy"),
        "nt\n",
        True,
    ),
}
PIECES = ["\\", '"', "n", "t", "u", "00", "e9", "\n", "é"]
TOKENS = [
    *"nt\"\\u019eEé😀 #'a\n",
    *["\\n", "\\t", "n\\", "nt", "n\\n", "\\nn", "\\nt", '\\"', '"n', 'n"', 't"', '\\""', "\\\\"],
    *["\\u00e9", "\\u0001", "\\u00", '"\\n', "\\n\\n", "nn", '""', "é\\"],
]


def escaped(constraint):
    return constraint._language.escaped()


def texts(letters, most):
    return ("".join(text) for size in range(most + 1) for text in product(letters, repeat=size))


@pytest.mark.parametrize("name", CASES)
def test_a_text_has_the_spellings_of_dumps(name):
    constraint, letters, has_unicode = CASES[name]
    string, verdicts = escaped(constraint), set()
    for text in texts(letters, 5 if len(letters) < 6 else 3):
        verdicts.add(is_valid := constraint.matches(text))
        assert string.matches(json.dumps(text, ensure_ascii=False)) == is_valid, text
        is_taken = string.matches(json.dumps(text))
        assert is_taken == is_valid if has_unicode else is_taken <= is_valid, text
    assert verdicts == {True, False}


@pytest.mark.parametrize("name", CASES)
def test_whatever_matches_decodes_to_a_text(name):
    constraint = CASES[name][0]
    for written in filter(escaped(constraint).matches, map('"{}"'.format, texts(PIECES, 4))):
        assert constraint.matches(json.loads(written)), written


def is_viable(index, written):
    """Whether `written` starts a string of the constraint, unless it ends within an escape."""
    if not written.startswith('"'):
        return False
    with suppress(ValueError):
        value, matcher = json.loads(written), index.matcher()
        return written.endswith('"') and matcher.advance_text(value) and matcher.is_complete
    with suppress(ValueError):
        value = json.loads(written + '"')
        is_usual = json.dumps(value, ensure_ascii=False) == written + '"'
        return index.matcher().advance_text(value) if is_usual else None
    return None if "\\" in written[-5:] or "\\ud" in written else False


@pytest.mark.parametrize("name", CASES)
def test_masks_and_budgets(name, byte_vocab):
    constraint, rng = CASES[name][0], random.Random(0)
    vocab = vocabulary([*TOKENS, *(bytes([byte]) for byte in range(256))])
    index, own = escaped(constraint).compile(vocab, []), ts.compile(constraint, byte_vocab)
    for _ in range(12):
        free, tight, written = index.matcher(), index.matcher(max_tokens=rng.randint(14, 20)), b""
        while not tight.is_complete:
            allowed = set(free.allowed_tokens().tolist())
            assert allowed == {token for token in range(vocab.size) if free.fork().advance(token)}
            with suppress(UnicodeDecodeError):
                for token, text in enumerate(TOKENS):
                    verdict = is_viable(own, written.decode() + text)
                    assert verdict in (None, token in allowed), (written, text)
            options = tight.allowed_tokens().tolist()
            token = rng.choice([each for each in options if each < len(TOKENS)] or options)
            assert tight.advance(token)
            assert free.advance(token)
            written += vocab.token_bytes(token)
        assert constraint.matches(json.loads(written))


def test_every_escape_of_a_class():
    pattern = ts.Regex(r"(?u)[\w\x00-\x0c]")
    string, rng = escaped(pattern), random.Random(0)
    codes = [*range(0x300), *rng.sample(range(0xE000, 0x21000), 3000), 0xFFFF, 0x10000, 0x10FFFF]
    for char in map(chr, codes):
        written = json.dumps(char)
        upper = written.upper().replace("\\U", "\\u") if "\\u" in written else written
        assert string.matches(written) == string.matches(upper) == pattern.matches(char), char
    assert not any(map(escaped(ts.Text()).matches, [r'"\ud83d"', r'"\ude00\ud83d"', r'"\x41"']))


@pytest.mark.parametrize(
    ("constraint", "good", "bad"),
    [
        (
            ts.Lark(PATCH),
            '*** Begin Patch\n*** Add File: a.py\n+print("é\\n")\n+\n*** End Patch\n',
            '*** Begin Patch\n*** Add File: a.py\nprint("é")\n*** End Patch\n',
        ),
        (
            ts.grammars.sql(),
            "SELECT n\nFROM t\tWHERE b = 'caf\u00e9\\\"'",
            "SELECT n\nFROM tWHERE b = 1",
        ),
    ],
    ids=["patch", "sql"],
)
def test_a_real_grammar(constraint, good, bad, byte_vocab):
    index, rng = escaped(constraint).compile(byte_vocab, []), random.Random(0)
    for text, ascii in product([good, bad], [True, False]):
        is_taken = index.matcher().advance_text(json.dumps(text, ensure_ascii=ascii))
        assert is_taken == constraint.matches(text) == (text is good)
    for _ in range(5):
        matcher, written = index.matcher(max_tokens=120), b""
        while not matcher.is_complete:
            token = rng.choice(matcher.allowed_tokens().tolist())
            assert matcher.advance(token)
            written += byte_vocab.token_bytes(token)
        assert constraint.matches(json.loads(written))


def test_a_special_token_does_not_stand_for_its_name():
    vocab = vocabulary(['"', "<", "x>"], ["<x>"])
    matcher = escaped(ts.Text(until="<x>")).compile(vocab, []).matcher()
    assert matcher.advance(0)
    assert matcher.allowed_tokens().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("language", "reason"),
    [
        (("a" + ts.JsonSchema({}))._language, "a schema"),
        (ts.Gbnf("root ::= <x>")._language, "a special token"),
        (ts.grammars.python()._language, "indentation"),
        (escaped(ts.Regex("a")), "another string"),
    ],
    ids=["schema", "token", "indentation", "twice"],
)
def test_what_cannot_be_escaped_is_refused(language, reason):
    with pytest.raises(ts.ConstraintError, match=reason):
        language.escaped()
