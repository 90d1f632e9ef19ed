"""Each feature of Lark's notation, against the `lark` package."""

import pickle
from importlib.resources import files

import lark
import pytest
from lark_oracle import all_texts, disagreements, earley, parses

import tokensieve as ts

# A grammar, and the characters from which every short text is tried.
FEATURES = {
    "ranges": ('start: "a".."c"~2..3 | "x"~0', "acd", 4),
    "marks-and-aliases": ('?start: _a -> one\n| b -> two\n_a: "a"\n!?b.-2: "b" b?', "ab", 4),
    "flags": ('start: "a"i /b./is | / a  # why\n b /x', "aAbB\n", 3),
    "continuations": ('start: "a" \\\n "b"\n// x\n\n  # y\n  | "#" "//"', "ab#/", 3),
    "string-escapes": (r'start: "\x61\n" | "\"\\" | "\d" | "\u00e9\t"', 'a\n"\\dé\t', 2),
    "regex-escapes": (r"start: /\/\d|\x61+|\\\"|\t/", '/1a\\"\t', 3),
    "expanded-escape": (r"start: /a\x2e/", "a.b", 2),
    "backslash-before-quote": (r'start: /[^\\"]+/', 'a\\"', 2),
    "bare-bar": ('start: A\nA: /a|b/ "c"', "abc", 2),
    "unicode-classes": (r"start: /\w\d\s/", "é٣\u2003a", 3),
    "nested-terminals": ('start: A\nA: B+ ["c"] B~2\nB: "a" | "b"i', "aBc", 5),
    "templates": ('start: w{s, "a"} | s{s{"b"}}\nw{t, x}: "(" t{x} ")"\ns{x}: x x', "(a)b", 4),
    "recursive-template": ('start: n{"a"}\nn{x}: x | "(" n{x} ")"', "(a)", 5),
    "override": ('start: a B\na: "x"\nB: "x"\n%override a: "a"\n%override B: "b"', "abx", 2),
    "extend": ('start: a B\na: "x"\nB: C\nC: "x"\n%extend a: "a"\n%extend C: "b"', "abx", 2),
    "extend-import": ('start: INT\n%import common (INT, DIGIT)\n%extend DIGIT: "a"', "1a", 3),
    "override-import": (
        'start: INT "." DIGIT\n%import common (INT, DIGIT)\n%override DIGIT: "a"',
        "1a.",
        3,
    ),
    "rename": ('start: N "," N\n%import common.INT -> N\n%ignore " " | ";"', "1, ;", 4),
    "ignored-and-used": ('start: "a" S "b" "a"\nS: " "\n%ignore S', "ab ", 5),
    "lazy": ('start: S+\nS: "<" /.*?/ ">"', "<a>", 6),
    "lazy-beside-greedy": ("start: S\nS: /<.*?>/ | /a[a>]*/", "<a>", 6),
    "lazy-then-greedy": ("start: /<.+?>a*/", "<a>", 6),
    "lazy-repeated": ('start: S\nS: /<.*?>/+ "a"', "<a>", 6),
    "lazy-counted": ("start: /<.{1,3}?>a?/", "<a>", 6),
    "look-behind": (r"start: /'.*?(?<!\\)(\\\\)*?'/ /a/?", "'a\\", 6),
    "look-ahead": ('start: /(?!ab)[ab]+/ "c" | /c(?=a)/ /[ab]/', "abc", 4),
    "boundary": (r"start: /a\b/ /[ab]+/" + '\n%ignore " "', "ab ", 4),
}


@pytest.mark.parametrize("name", FEATURES)
def test_feature_agrees_with_lark(name):
    grammar, alphabet, longest = FEATURES[name]
    assert disagreements(ts.Lark(grammar), earley(grammar), all_texts(alphabet, longest)) == []


NUMBERS = "1.e-"
STOCK = {
    **{f"common.{sign}{kind}": NUMBERS for sign in ("", "SIGNED_") for kind in ("INT", "FLOAT")},
    **{f"common.{name}": NUMBERS for name in ("NUMBER", "SIGNED_NUMBER", "DECIMAL")},
    **{f"common.{name}": "gF9_é" for name in ("DIGIT", "HEXDIGIT", "LETTER", "WORD", "CNAME")},
    **{f"common.{name}_LETTER": "azAZ" for name in ("LCASE", "UCASE")},
    **{f"common.{name}": " \t\r\n\f" for name in ("WS", "WS_INLINE", "NEWLINE", "CR", "LF")},
    **{f"unicode.{name}": " \xa0\n\u2003" for name in ("WS", "WS_INLINE")},
    **{f"common.{name}_COMMENT": "#/-\n" for name in ("SH", "CPP", "SQL")},
    "common.C_COMMENT": "/*\n",
    "common.ESCAPED_STRING": '"\\\n',
    "python.NAME": "é_1-",
    "python.STRING": "'\\r",
    "python.LONG_STRING": "'\\",
    "python.number": "01_.",
    "python.FLOAT_NUMBER": NUMBERS,
    "python.HEX_NUMBER": "0x_f",
}


@pytest.mark.parametrize("name", STOCK)
def test_stock_terminal_agrees_with_larks(name):
    grammar = f"start: {name.partition('.')[2]}\n%import {name}"
    texts = all_texts(STOCK[name], {2: 9, 3: 6, 4: 4, 5: 3}[len(STOCK[name])])
    assert disagreements(ts.Lark(grammar), earley(grammar), texts) == []


def test_the_order_of_alternatives_does_not_count():
    assert all(map(ts.Lark("start: /a|ab/").matches, ["a", "ab"]))


def test_imports_come_from_a_mapping_or_from_files(tmp_path):
    modules = {
        "parts.lists": 'items{x}: x (_SEP x)*\n_SEP: ","\nword: W\n%import .words.W\n%ignore "w"',
        "parts.words": "W: /a+/",
    }
    grammar = 'start: items{w} _SEP\n_SEP: ";"\n%import .parts.lists.items\n'
    grammar += "%import .parts.lists.word -> w"
    (tmp_path / "parts").mkdir()
    for name, text in {**modules, "main": grammar}.items():
        (tmp_path / f"{name.replace('.', '/')}.lark").write_text(text)
    constraint = ts.Lark.from_file(tmp_path / "main.lark")
    assert constraint == ts.Lark(grammar, imports=modules)
    parser = earley(grammar, source_path=str(tmp_path / "main.lark"))
    assert disagreements(constraint, parser, all_texts("a,;w", 4)) == []


def test_larks_own_grammars_read_unchanged():
    notation, python = (
        (files("lark") / "grammars" / f"{name}.lark").read_text() for name in ("lark", "python")
    )
    assert ts.Lark(notation).matches('start: "a" B+ // why\nB: /b/i\n%import common.WS\n')
    assert not ts.Lark(notation).matches("start: (a\n")
    module = ts.Lark(python, start="file_input", indent=True)
    assert module.matches('def f(x):\n    """A "doc"."""\n    return [x,\n  0]  # done\n')
    assert not module.matches("def f(x):\nreturn x\n")
    assert not module.matches("x = 012\n")


def test_indentation_needs_no_declaration():
    tree = ts.Lark(
        "start: NAME _NL [_INDENT start+ _DEDENT]\nNAME: /[a-z]+/\n_NL: /\\n */", indent=True
    )
    assert tree.matches("a\n  b\n    c\n  d\n")
    assert not tree.matches("a\n    b\n  c\n")


def test_equality_and_pickling():
    constraint = ts.Lark("s: A\n%import m.A", "s", "greedy", imports={"m": 'A: "a"'})
    copy = pickle.loads(pickle.dumps(constraint))
    assert copy == constraint
    assert hash(copy) == hash(constraint)
    assert copy.matches("a")
    assert constraint != ts.Lark("s: A\n%import m.A", "s", "greedy", imports={"m": 'A: "b"'})
    assert constraint != ts.Lark("s: A\n%import m.A", "s", imports={"m": 'A: "a"'})


@pytest.mark.parametrize(
    ("grammar", "alphabet"),
    [
        ("start: A | B\nA: /[0-9]+/\nB: /\\w+/", "1a."),
        ("start: INT | B\nB: /[0-9a-z_.]+/\n%import common.INT", "1a "),
        ('start: "ab" | B\nB: /a|cd/', "abcd"),
        ('start: W [" " W]\nW: /[a-z]+/\n%import common.WS\n%ignore WS', "ab "),
        ('start: "a" [S "b"]\nS: " "\n%ignore S', "ab "),
        ('start: "a" [T]\nT: /[b ]+/\n%ignore " "', "ab "),
    ],
)
def test_greedy_admits_only_what_lalr_lexes(grammar, alphabet):
    admitted = list(filter(ts.Lark(grammar, lexer="greedy").matches, all_texts(alphabet, 4)))
    parser = lark.Lark(grammar, parser="lalr")
    assert admitted
    assert [text for text in admitted if not parses(parser, text)] == []
