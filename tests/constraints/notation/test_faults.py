"""What a bad grammar is told, and that the way a file is saved makes no difference."""

import pytest

import tokensieve as ts
from tokensieve import Gbnf, Lark

# `§` marks where the fault starts.
FAULTS = [
    (Lark, 'start: "é" §nmae\nname: "x"', "`nmae` is used but never defined; did you mean `name`"),
    (Lark, 'start: "n=" §NUMBER', "add `%import common.NUMBER`"),
    (Lark, 'start: "a"\nspare: §missing', "`missing` is used but never defined"),
    (Lark, 'start: A\n§A: "a" A | "b"', "`A` contains itself"),
    (Lark, 'start: A\nA: §b\nb: "b"', "cannot be part of a terminal"),
    (Lark, 'start: "a"\n§start: "b"', "already defined"),
    (Lark, 'start: "a"\n%extend §b: "b"', "not defined earlier"),
    (Lark, 'start: §("a"\nb: "b"', "has no `)`"),
    (Lark, 'start: "a"§)', "expected the end of the line"),
    (Lark, 'start: §"a\nb: "b"', "never closed"),
    (Lark, "start: §/a\nb: /b/", "does not end on its line"),
    (Lark, "start: §'a'", "double quotes"),
    (Lark, "start: §“a”", "U+201C"),
    (Lark, 'start §::= "a"', "GBNF"),
    (Lark, '§Start: "a"', "not both"),
    (Lark, 'start: "a"§~3..2', "least count"),
    (Lark, 'start: "a"§{x}', "~3"),
    (Lark, 'start: §"z".."a"', "a range runs"),
    (Lark, r'start: "§\x4"', "2 hexadecimal digits"),
    (Lark, r'start: "§\ud800"', "surrogate"),
    (Lark, "start: A\n§A: /(a/", "never closed"),
    (Lark, r"start: §/(a)\1/", "back-reference"),
    (Lark, 'start: §t{"a"}\nt{x, y}: x y', "takes 2 arguments"),
    (Lark, "start: §t\nt{x}: x", "needs arguments"),
    (Lark, "start: A\n§%import mine.A", "no grammar `mine`"),
    (Lark, 'start: "a"\n§%json {}', "directives"),
    (Lark, '§start: "a" start', "start"),
    (Gbnf, 'root ::= "é" §nmae\nname ::= "x"', "did you mean `name`"),
    (Gbnf, 'root ::= §("a" | "b"\nnext ::= "c"', "has no `)`"),
    (Gbnf, 'root ::= "a"\nnext §= "b"', "`::=`"),
    (Gbnf, 'root ::= "a"\n§"b"', "name of a rule"),
    (Gbnf, "root ::= §[a-z", "never closed"),
    (Gbnf, 'root ::= §* "a"', "found `*`"),
    (Gbnf, 'root ::= "a"§{3,2}', "least count"),
    (Gbnf, r"root ::= [§\d]", "unknown escape"),
    (Gbnf, "root ::= §!<a>", "negated token"),
    (Gbnf, '§root ::= "a" root', "root"),
]
SAVED = {
    "plain": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(("kind", "marked", "reason"), FAULTS)
def test_a_fault_has_a_line_a_column_and_an_excerpt(kind, marked, reason, saved):
    before = marked.partition("§")[0].split("\n")
    text = SAVED[saved](marked)
    with pytest.raises(ts.ConstraintError) as caught:
        kind(text.replace("§", ""))
    message = str(caught.value)
    assert reason in message
    assert f"line {len(before)}, column {len(before[-1]) + 1}" in message
    assert marked.replace("§", "").split("\n")[len(before) - 1] in message
    assert caught.value.location[0] == text.index("§")


def test_the_excerpt_points_at_the_fault():
    with pytest.raises(ts.ConstraintError) as caught:
        Gbnf('root ::= item\nitem ::= "語" | other\n')
    assert str(caught.value).splitlines() == [
        "rule `other` is used but never defined (line 2, column 16)",
        "  |",
        '2 | item ::= "語" | other',
        "  |                 ^^^^^",
    ]


def test_a_fault_in_an_import_names_both_places():
    with pytest.raises(ts.ConstraintError, match=r"`m` at line 2, column 4.*line 3, column 1"):
        Lark("start: A\n\n%import m.A", imports={"m": "\nA: B"})
    with pytest.raises(ts.ConstraintError, match="imports itself"):
        Lark("start: A\n%import m.A", imports={"m": "%import m.A"})


@pytest.mark.parametrize("kind", [Lark, Gbnf])
def test_a_missing_start_rule_is_named(kind):
    with pytest.raises(ts.ConstraintError, match="no rule `main`"):
        kind("", start="main")


DOUBLING = "".join(f"A{n}: A{n + 1} A{n + 1}\n" for n in range(60))
HUGE = {
    "lark-brackets": lambda: Lark("start: " + "(" * 100_000 + '"a"' + ")" * 100_000),
    "gbnf-brackets": lambda: Gbnf("root ::= " + "(" * 100_000 + '"a"' + ")" * 100_000),
    "arguments": lambda: Lark("start: " + "t{" * 100_000 + '"a"' + "}" * 100_000 + "\nt{x}: x"),
    "endless-template": lambda: Lark('start: t{"a"}\nt{x}: x | t{u{x}}\nu{x}: x x'),
    "doubling-terminals": lambda: Lark(f'start: A0\n{DOUBLING}A60: "{"🦊" * 100}"'),
    "count": lambda: Gbnf('root ::= "a"{99999999999}'),
    "token-ids": lambda: Gbnf("root ::= <[0-4000000000]>"),
}


@pytest.mark.parametrize("name", HUGE)
def test_a_huge_grammar_is_refused_briefly(name):
    with pytest.raises(ts.LimitError) as caught:
        HUGE[name]()
    assert len(str(caught.value).encode()) < 1000


def test_deep_nesting_below_the_limit_works():
    constraint = Lark("start: " + '("a" ' * 4000 + ")" * 4000)
    assert [constraint.matches("a" * n) for n in (3999, 4000)] == [False, True]


WARNINGS = [
    (Lark, 'start: "a"\nspare: "b"', "rule `spare` is never used (line 2, column 1)"),
    (Lark, 'start: "a"\nB: "b"', "terminal `B` is never used"),
    (Lark, 'start: "a" | B\n%declare B', "`B` is only declared"),
    (Lark, 'start: "a" [_INDENT]\n%declare _INDENT', "indent=True"),
    (Lark, 'start: "a"\n%import common.NOPE', "defines no `NOPE`"),
    (Lark, r"start: /a\x2e/", "bare `.`"),
    (Lark, r'start: /[^\\"]/', "just a quote"),
    (Lark, 'start: A\nA: B "c"\nB: /a|b/', "without groups"),
    (Gbnf, 'root ::= "a"\nspare ::= spare "b"', "rule `spare` is never used (line 2, column 1)"),
    (Gbnf, 'root ::= "a"\nroot ::= "b"', "replaces an earlier one"),
    (Gbnf, "root ::= !<[7]>*", "only if it is a special token"),
    (Gbnf, "root ::= [a_-.]", "ends before it starts"),
]


@pytest.mark.parametrize(("kind", "text", "warning"), WARNINGS)
def test_warning(kind, text, warning):
    [found] = kind(text).warnings
    assert warning in found


CLEAN = {
    Lark: '// a\nstart: A \\\n  b\n\n  | "x"\nb: /b\n  c/x // d\nA: "a"\n%import common.WS\n',
    Gbnf: '# a\nroot ::= "a" (\n  b\n) |\n\n  "x"\nb ::= "bc" # d\n',
}


@pytest.mark.parametrize("saved", [*SAVED.values(), lambda text: text.replace(" ", "\t")])
@pytest.mark.parametrize("kind", CLEAN)
def test_files_as_people_save_them(kind, saved, tmp_path):
    text = saved(CLEAN[kind])
    (tmp_path / "grammar").write_bytes(text.encode())
    for constraint in (kind(text), kind.from_file(tmp_path / "grammar")):
        assert list(filter(constraint.matches, ["abc", "x", "a", "ab\nc"])) == ["abc", "x"]
        assert constraint.warnings == []
