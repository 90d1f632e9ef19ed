"""`tokensieve check` and `examples`, and files as people save them."""

import io
import json
import re
import sys

import pytest

from tokensieve._cli import main

SCHEMA = '{\n  "properties": {"a": {"maximum": 3}, "b": {}},\n  "required": ["a"]\n}\n'
YAML = "properties:\n  a:\n    maximum: 3\n  b: {}\nrequired: [a]\n"
LARK = 'start: line+\nline: "a" /[0-3]/ "\\n"\n  | "b"\n'
GBNF = 'root ::= line+\nline ::= "a" [0-3] "\\n" |\n  "b"\n'
SAVINGS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "unended": lambda text: text.rstrip("\n").encode(),
    "blank-lines": lambda text: f"{text}\n  \n\n".encode(),
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, files=()):
        for name, content in dict(files).items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return main(command.split()), *capsys.readouterr()

    return run


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
@pytest.mark.parametrize(
    ("option", "source", "good", "bad"),
    [
        ("--schema c.json", SCHEMA, '{\n\n\t"a":  3\n}\n', '{\n"a": 4\n}\n'),
        ("--schema c.yaml", YAML, '{"a": 3}\n', '{\n"a": 4\n}\n'),
        ("--lark c.lark", LARK, "a1\na2\n", "a1\nbbbba4\n"),
        ("--gbnf c.gbnf", GBNF, "a1\nb\n", "a1\nbbbba4\n"),
    ],
    ids=["json", "yaml", "lark", "gbnf"],
)
def test_files_give_the_same_result_however_they_are_saved(run, save, option, source, good, bad):
    files = {option.split()[1]: save(source), "good": save(good), "bad": save(bad)}
    assert run(f"check {option} good", files) == (0, "The text matches.\n", "")
    status, out, err = run(f"check {option} bad")
    assert (status, err) == (1, "")
    assert out.startswith("Wrong at line 2, column " + ("7" if "schema" in option else "6"))


def test_check_lints_a_constraint(run):
    status, out, err = run("check --schema s", {"s": '{"maxlength": 3}'})
    assert (status, out) == (0, "The constraint is valid, with 1 warning.\n")
    assert "did you mean `maxLength`?" in err


def test_check_takes_a_schemas_options(run):
    files = {"s": SCHEMA, "t": '{"b": 1, "a": 2}'}
    status, out, _ = run("check --schema s t", files)
    assert (status, "Only the order of keys" in out) == (1, True)
    assert run("check --schema s t --property-order any")[0] == 0
    assert run("check --schema s t --property-order any --whitespace compact")[0] == 1


@pytest.mark.parametrize("wrap", ["%s", '{"name": "n", "parameters": %s}'])
def test_check_allows_only_the_keys_that_a_schema_lists(run, wrap):
    files = {"s.json": wrap % SCHEMA, "good": '{"a": 1}', "junk": '{"a": 1, "z": 2}', "bad": "{}"}
    statuses = [run(f"check --schema s.json {name}", files)[0] for name in ("good", "junk", "bad")]
    assert statuses == [0, 1, 1]
    assert run("check --schema s.json --as-specified junk")[0] == 0


def test_check_reads_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"ye\n")))
    status, out, _ = run("check - --choice yes no")
    assert (status, out.split()[0]) == (1, "Incomplete")


def test_a_closed_standard_input_is_bad_usage(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    status, _, err = run("check --regex a -")
    assert (status, "it is closed" in err) == (2, True)


def test_a_file_after_the_choices_is_not_silently_one_of_them(run):
    status, _, err = run("check --choice yes no answer.txt", {"answer.txt": "maybe"})
    assert (status, "put TEXT_FILE before --choice" in err) == (2, True)
    assert run("check --choice yes no -- answer.txt")[0] == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check --regex (", "position 0"),
        ("check --schema empty", "no value satisfies"),
        ("check --schema empty latin", "no value satisfies"),
        ("examples --schema empty", "no value satisfies"),
        ("examples --regex a -n 2000000", "n must be"),
        ("check --regex a missing", "cannot read missing"),
        ("check --regex a .", "cannot read ."),
        ("check --regex a latin", "not UTF-8 at byte 3"),
        ("check --regex a marked", "not UTF-8 at byte 4"),
        ("check --schema - -", "not both"),
    ],
)
def test_bad_usage_has_status_2(run, command, message):
    files = {"empty": "false", "latin": b"caf\xe9", "marked": b"\xef\xbb\xbfa\xe9"}
    status, out, err = run(command, files)
    assert (status, out) == (2, "")
    assert message in err


def test_examples(run):
    status, out, _ = run("examples --regex [0-9]{6} -n 3")
    assert (status, bool(re.fullmatch(r"([0-9]{6}\n){3}", out))) == (0, True)
    assert run("examples --regex [0-9]{6} -n 3 --seed 1")[1] != out
    assert run(r"examples --regex a\nb -n 2")[1] == "a\nb\n\na\nb\n"
    assert run(r"examples --regex a\nb -n 1 --json")[1] == '"a\\nb"\n'


@pytest.mark.parametrize(
    ("yaml", "text"),
    [
        (
            "[on, no, Yes, y, 2024-02-30, 12:30, =]",
            '["on", "no", "Yes", "y", "2024-02-30", "12:30", "="]',
        ),
        ("[1e3, 0x1f, 0o17, +.5, -0, ~, True]", "[1e3, 31, 15, 0.5, 0, null, true]"),
        ("0.1234567890123456789012345678901234567890", "0.123456789012345678901234567890123456789"),
        ("{200: a, null: b, 1.10: c}", '{"200": "a", "null": "b", "1.10": "c"}'),
        (
            "[&a {x: 1}, &b {<<: *a, x: 2}, {<<: *b}, *b]",
            json.dumps([{"x": n} for n in (1, 2, 2, 2)]),
        ),
    ],
)
def test_yaml_is_read_exactly_as_version_1_2(run, yaml, text):
    assert run("check --schema s.yml t", {"s.yml": f"const: {yaml}", "t": text})[0] == 0


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("type: string\ntype: number", "the key 'type' is repeated (line 2, column 1)"),
        ("properties: {1: {}, '1': {}}", "the key '1' is repeated"),
        ("enum: [01234]", "'01234' is ambiguous: quote it"),
        ("maximum: 1_000", "'1_000' is ambiguous"),
        ("maximum: .inf", "'.inf' is not a JSON number"),
        ("properties:\n\ta: {}", "indent with spaces (line 2, column 1)"),
        ("{}\n---\n{}", "single document"),
        ("&a {items: *a}", "use $ref"),
        ("[a]: 1", "a key must be a string"),
        ("const: !!set {a}", "no value with the tag"),
        ("const: !!python/name:os.system", "tag"),
        ("const: \x00", "not valid YAML"),
        ("# nothing", "a schema"),
        ("const: !!int [1]", "expected a scalar"),
        (r'const: "\U00110000"', "the escape is no character (line 1"),
        (r'const: "\UFFFFFFFF"', "the escape is no character (line 1"),
        (BOMB, "aliases written out"),
        ("[" * 600 + "]" * 600, "nested too deeply"),
    ],
    ids=range(18),
)
def test_yaml_with_no_one_meaning_is_refused(run, yaml, message):
    status, _, err = run("check --schema s.yaml", {"s.yaml": yaml})
    assert status == 2
    assert message in err


def test_yaml_takes_tabs_that_are_not_indentation(run):
    yaml = 'enum:\t# two\n\t\n  -\tx\t\n\t# none\n  - \t"a\tb"\t\n\t'
    status, out, _ = run("examples --schema s.yaml -n 2", {"s.yaml": yaml})
    assert (status, sorted(map(json.loads, out.splitlines()))) == (0, ["a\tb", "x"])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_yaml_keeps_the_tabs_in_its_strings(run, newline):
    yaml = "enum:\n  - |\n    a\tb\t\n    \tc\n\t\n  -\t'd\t#e'\t# f\n".replace("\n", newline)
    status, out, _ = run("examples --schema s.yaml -n 2", {"s.yaml": yaml})
    assert (status, sorted(map(json.loads, out.splitlines()))) == (0, ["a\tb\t\n\tc\n", "d\t#e"])


def test_yaml_names_its_extra(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "tokensieve._cli.yaml", raising=False)
    monkeypatch.setitem(sys.modules, "ruamel.yaml", None)
    status, _, err = run("check --schema s.yaml", {"s.yaml": YAML})
    assert (status, ".[yaml]" in err) == (2, True)
