"""Each format of `--prompts`, as people save it, and the prompts that a template makes."""

import csv
import gzip
import io
import json
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokensieve._cli.jobs import json_rows

ROWS = [{"id": "007", "text": 'Café, "two"; cups'}, {"id": "2", "text": "Tea\nand cake"}]
PROMPTS = [f"Q: {row['text']}" for row in ROWS]
ASK = ("--regex", "[ab]", "--batch-size", 1)
TEMPLATE = ("--template", "Q: {text}", *ASK)


def table(delimiter=",", **options):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", **options)
    writer.writerows([ROWS[0], *(row.values() for row in ROWS)])
    return text.getvalue()


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return "--prompts", name


LONG = "12345678901234567890.10"
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
FILES = {
    "plain.csv": table(),
    "excel.CSV": table().replace("\n", "\r\n").encode("utf-8-sig"),
    "mac.csv": table().replace("\n", "\r"),
    "unended.csv": table().rstrip(),
    "semicolons.csv": table(";"),
    "quoted.csv": table(quoting=csv.QUOTE_ALL),
    "spaced.csv": table(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "titled.csv": "Receipts, March\n,\n" + table(),
    "close-title.csv": "Receipts, March\n" + table(),
    "comments.csv": "# By Ann, Bob\n# March, 2025\n" + table(),
    "padded.csv": table().replace('"\n', '"  \n'),
    "sep.csv": "sep=;\n" + table(";"),
    "fenced.csv": f"```csv\n{table()}```\n",
    "blank-rows.csv": "\n" + table().replace("\n2,", "\n,\n  \n2,") + ",\n\n",
    "trailing.csv": table().replace('s"\n', 's",\n').replace("text", "text,"),
    "decomposed.csv": table().replace("é", "e\u0301"),
    "header.csv": table().replace("text", "TEXT "),
    "tabs.tsv": table("\t"),
    "excel-unicode.txt": table("\t").encode("utf-16"),
    "no-suffix": table(),
    "rows.jsonl": LINES,
    "windows.jsonl": f"\n{LINES}\n".replace("\n", "\r\n").encode("utf-8-sig"),
    "lines.json": LINES,
    "lines.txt": LINES,
    "array.json": json.dumps(ROWS, indent=2),
    "array.jsonl": json.dumps(ROWS).encode("utf-16"),
}


@pytest.mark.parametrize("name", FILES)
def test_each_way_of_saving_gives_the_same_prompts(run, name):
    status, out, _ = run(*saved(name, FILES[name]), *TEMPLATE)
    assert (status, run.asked) == (0, PROMPTS)
    assert [json.loads(line)["id"] for line in out.splitlines()] == ["007", "2"]


def test_parquet(run):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "rows.parquet")
    assert (run("--prompts", "rows.parquet", *TEMPLATE)[0], run.asked) == (0, PROMPTS)


def test_parquet_columns_of_one_name_are_refused(run):
    pyarrow.parquet.write_table(pyarrow.table([["a"], [1], [2]], ["text", "n", "n"]), "a.parquet")
    status, _, err = run("--prompts", "a.parquet", *TEMPLATE)
    assert (status, "several columns" in err) == (2, True)


@pytest.mark.parametrize("content", [table(), LINES])
def test_standard_input(run, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert (run("--prompts", "-", *TEMPLATE)[0], run.asked) == (0, PROMPTS)


@pytest.mark.parametrize(
    ("name", "content", "options", "prompts"),
    [
        ("a.csv", '"prompt"\r\n"Is ice cold?"\r\n', (), ["Is ice cold?"]),
        ("a.txt", '"prompt"\n"Is ice cold?"\n', (), ["Is ice cold?"]),
        ("a.csv", "prompt\nWell, is it; or not?\n", (), ["Well, is it; or not?"]),
        ("a.tsv", 'id\tprompt\n1\t"No," I said\n2\t"Why\n', (), ['"No," I said', '"Why']),
        ("a.txt", '"Go."\n\n[1] a, b\nc, d', (), ['"Go."', "[1] a, b", "c, d"]),
        ("a.txt", "one\r\ntwo\r\n", ("--template", "<{text}>"), ["<one>", "<two>"]),
        ("a.txt", '"one"\n{"prompt": "two"}\n', (), ["one", "two"]),
        ("a", "a, b\nc, d\n", ("--input-format", "lines"), ["a, b", "c, d"]),
        ("a.json", '["one", {"prompt": " two "}]', (), ["one", " two "]),
        ("a.jsonl", '[{"role": "user", "content": "one"}]', ("--system", "S."), ["S.one"]),
        ("a.json", '[[{"role": "user", "content": "one"}]]', (), ["one"]),
        ("a.json", '[{"role": "cook"}]', ("--template", "{role}"), ["cook"]),
        ("a.csv", "prompt\ncafé\n".encode("cp1252"), ("--encoding", "cp1252"), ["café"]),
        ("a.csv", f"id,prompt\n1,{'x' * 140_000}\n", (), ["x" * 140_000]),
        ("a.csv", 'prompt\n" \n""b"" \nc" \n', (), [' \n"b" \nc']),
        ("a.csv", "a,a,a_2\n1,2,3\n", ("--template", "{a_2}"), ["3"]),
        ("a.csv", ",column_1\n1,2\n", ("--template", "{column_1}"), ["2"]),
        ("a.csv", "prompt\né\n".encode("utf-8-sig"), ("--encoding", "cp1252"), ["é"]),
        ("a.csv", "\ufeffprompt\né\n".encode("utf-16-be"), ("--encoding", "utf-16be"), ["é"]),
        ("a.jsonl", f'{{"n": {LONG}}}', ("--template", "{n}"), [LONG]),
        ("a.json", '[{"n": 1e400}, {"n": 1e-400}]', ("--template", "{n}"), ["1e400", "1e-400"]),
        ("a.tsv", 'id\tprompt\n1\t"Why\n2\tb\n3\t5"\n', (), ['"Why', "b", '5"']),
    ],
    ids=range(22),
)
def test_prompts_as_files_hold_them(run, name, content, options, prompts):
    assert (run(*saved(name, content), *options, *ASK)[0], run.asked) == (0, prompts)


def test_a_cell_stays_text(run):
    row = {"a.b c": "{n} {{ {0.__class__} \\1 $x", "n": 1.5, "none": None, "list": [1, "é"]}
    templates = "--system", "{n}|", "--template", "{{{a.b c}}} {none}{list}"
    assert run(*saved("a.jsonl", json.dumps(row)), *templates, *ASK)[0] == 0
    assert run.asked == ['1.5|{{n} {{ {0.__class__} \\1 $x} [1, "é"]']


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", table(), ("--template", "{txet}"), "no column 'txet'; its columns are 'id', 't"),
        ("a.csv", table(";"), ("--template", "{txet}"), "its columns are 'id', 'text'"),
        ("a.jsonl", LINES, ("--template", "{text}", "--system", "{who}"), "no column 'who'"),
        ("a.csv", table(), ("--template", '{text} as {"a": 1}'), "write {{ and }}"),
        ("a.csv", table(), ("--template", "{text"), "lone {"),
        ("a.csv", table(), ("--template", "text"), "names no column"),
        ("a.csv", table(), (), 'no column "prompt"'),
        ("a.csv", "prompt,prompt\na,b\n", (), "several columns"),
        ("a.csv", 'id,prompt\n1,a\n2,"b\n3,c\n', (), "line 3"),
        ("a.csv", "prompt\na\ncafé\n".encode("cp1252"), (), "line 3: it is not UTF-8"),
        ("a.csv", "prompt\na\n", ("--encoding", "klingon"), "no text encoding"),
        ("a.csv", "prompt\n", (), "no prompts"),
        ("a.csv", "", (), "no prompts"),
        ("a", "", (), "no prompts"),
        ("a", "id,question\n1,Why?\n", (), "--input-format"),
        ("a.json", '[\n"a",\n"b",\n]', (), "line 4"),
        ("a.json", '{\n"rows": [\n"a"\n]\n}', (), "an object of several lines"),
        ("a.parquet", "PAR1", (), "as Parquet"),
        ("a.xlsx", "PK", (), "save its sheet as CSV"),
        ("a.csv", "prompt\na\n", ("--output", "b.xlsx"), "must end in"),
        ("a.csv", "prompt\na\n", ("--output", "no/b.csv"), "folder"),
        ("a.csv", "prompt\na\n", ("--output", "a.csv"), "exists"),
        ("a.csv", "prompt\na\n", ("--output", "b" * 300 + ".csv"), "cannot write"),
        ("a.csv", "id,q,kind\n1,a,text\n2,b,image\n", ("--template", "{text}"), "no column"),
        ("a.csv", "q,kind\na,\nb,text\nc,image\n", ("--template", "{text}"), "no column"),
        ("a.csv", "prompt\na\n".encode("utf-16-le"), ("--encoding", "utf-16"), "16"),
        ("a.jsonl.gz", gzip.compress(LINES.encode()), (), "compressed"),
    ],
    ids=range(27),
)
def test_what_is_refused_before_the_model_loads(run, name, content, options, message):
    status, out, err = run(*saved(name, content), *options, *ASK)
    assert (status, out, run.loads) == (2, "", 0)
    assert message in err
    assert [path.name for path in Path().iterdir()] == [name]


def test_a_row_with_the_wrong_cells_fails_alone(run):
    status, _, err = run(*saved("a.csv", "id,text\n1,a, b\n2\n3,c\n"), *TEMPLATE)
    assert (status, run.asked) == (2, ["Q: c"])
    assert "line 2: it has 3 cells" in err
    assert "line 3: it has no 'text'" in err


TEXTS = st.text(list('a"\\],\né😀'))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=40)
@given(st.lists(VALUES, max_size=4), st.integers(1, 9), st.sampled_from([None, 1]))
def test_an_array_reads_the_same_in_pieces_of_any_size(values, size, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_CHUNK", size)
        assert list(json_rows.items(io.StringIO(json.dumps(values, indent=indent)), "")) == values
