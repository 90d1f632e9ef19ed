"""What a job writes, and how it ends."""

import csv
import datetime
import json
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from support.jobs import TOKENS, writing

import tokensieve as ts

SCHEMA = {"properties": {"id": {"type": "integer"}, "note": {"type": "string"}}, "type": "object"}
MODELS = """
from decimal import Decimal
from pydantic import BaseModel, field_validator

class Price(BaseModel):
    amount: Decimal

    @field_validator("amount")
    def positive(amount):
        assert amount > 0, "it must be positive"
        return amount * 2
"""
ALIASED = """
from pydantic import BaseModel, Field, computed_field

class Bill(BaseModel):
    total: int = Field(validation_alias="Total")
    shop: str = Field(serialization_alias="store")

    @computed_field
    def twice(self) -> int:
        return 2 * self.total
"""


@pytest.fixture
def echo(run):
    """Runs a job whose model answers with each row's `say`."""

    def echo(rows, *options, schema=SCHEMA):
        Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        Path("schema.json").write_text(json.dumps(schema))
        run.table = writing(lambda prompt: prompt)
        constraint = ("--schema", "schema.json") if schema else ()
        return run("--prompts", "in.jsonl", "--template", "{say}>", *constraint, *options)

    return echo


def read_csv(name, **options):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, **options))


def read_lines(name):
    return list(map(json.loads, Path(name).read_text(encoding="utf-8").splitlines()))


ROWS = [{"id": 7, "say": '{"id":-1,"note":"a"}'}, {"id": 8}]


def test_json_lines(echo):
    status, out, err = echo(ROWS, "--output", "out.jsonl")
    good, bad = read_lines("out.jsonl")
    assert good == ROWS[0] | {
        "value": {"id": -1, "note": "a"},
        "text": ROWS[0]["say"],
        "finish": "complete",
        "confidence": 1.0,
        "confidences": {"/id": 1.0, "/note": 1.0},
        "review": [],
        "error": None,
    }
    failed = {"id": 8, "value": None, "finish": "error", "error": "it has no 'say'"}
    assert failed.items() <= bad.items()
    assert (status, out) == (2, "")
    assert "1 of 2 rows done, 1 failed, 0 shaped by the budget, 0 worth a second look" in err


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.TSV", "\t")])
def test_a_table_has_a_column_for_each_key(echo, name, delimiter):
    echo(ROWS, "--output", name)
    good, bad = read_csv(name, delimiter=delimiter)
    assert list(good.items()) == [
        ("id", "7"),
        ("say", ROWS[0]["say"]),
        ("value_id", "-1"),
        ("note", "a"),
        ("value", '{"id": -1, "note": "a"}'),
        ("finish", "complete"),
        ("confidence", "1.0"),
        ("review", ""),
        ("error", ""),
    ]
    assert [bad[key] for key in ("id", "value", "review")] == ["8", "", "failed"]


def test_no_column_of_the_input_is_lost_to_one_of_the_result(echo):
    row = {"say": "{}", "text": "t", "value": "v", "input_value": "i", "error": "e\u2028"}
    echo([row], "--output", "out.jsonl")
    kept = {"text": "t", "input_input_value": "v", "input_value": "i", "input_error": "e\u2028"}
    assert (kept | {"value": {}, "error": None}).items() <= read_lines("out.jsonl")[0].items()


@pytest.mark.parametrize(
    ("cell", "is_marked"),
    [
        *((cell, True) for cell in ["=1+1", "+A1", "-1+2", "@SUM(A1)", "  =A1", "\tx", "＝A1"]),
        *((cell, False) for cell in ["-12.5", "+3", "-1e3", "a=b", "1-2"]),
    ],
)
def test_no_cell_runs_as_a_formula(echo, cell, is_marked):
    echo([{cell: cell, "say": json.dumps({"note": cell})}], "--output", "out.csv")
    [row] = read_csv("out.csv")
    shown = "'" * is_marked + cell
    assert (row[shown], row["note"], json.loads(row["value"])) == (shown, shown, {"note": cell})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_csv_has_a_byte_order_mark_if_the_input_has(run, encoding):
    Path("in.csv").write_text("prompt\né\n", encoding=encoding)
    run("--prompts", "in.csv", "--regex", "a", "--output", "out.csv")
    assert Path("out.csv").read_bytes().startswith("prompt,value,".encode(encoding))


def test_parquet_gives_each_column_a_type_that_holds_it(echo):
    first = {"say": '{"id":1}', "n": 1, "mixed": 1, "large": 2**60, "huge": 2**70, "list": [1]}
    second = {"say": '{"note":"=a"}', "n": 1.5, "mixed": "\ud800", "large": 0.5, "huge": 1}
    assert echo([first, second], "--output", "out.parquet")[0] == 0
    table = pyarrow.parquet.read_table("out.parquet").to_pydict()
    assert {
        "n": [1.0, 1.5],
        "mixed": ["1", "\\ud800"],
        "large": [str(2**60), "0.5"],
        "huge": [str(2**70), "1"],
        "list": ["[1]", None],
        "id": [1, None],
        "note": [None, "=a"],
        "finish": ["complete", "complete"],
    }.items() <= table.items()


def test_parquet_columns_keep_their_types(run):
    row = {"day": datetime.date(2025, 3, 14), "sum": Decimal("1.50"), "tags": [{"a": b"\xff"}]}
    pyarrow.parquet.write_table(table := pyarrow.Table.from_pylist([row]), "in.parquet")
    for name in ("out.parquet", "out.jsonl"):
        options = "--template", "{day} {sum}", "--regex", "[ab]", "--output", name
        assert (run("--prompts", "in.parquet", *options)[0], run.asked) == (0, ["2025-03-14 1.50"])
    assert pyarrow.parquet.read_table("out.parquet").select(list(row)) == table
    assert read_lines("out.jsonl")[0]["tags"] == [{"a": "/w=="}]


def test_a_type_gives_what_its_validators_made_or_why_they_refused(echo, monkeypatch):
    Path("prices.py").write_text(MODELS)
    rows = [{"say": '{"amount":1.25}'}, {"say": '{"amount":-1}'}]
    options = "--type", "prices:Price", "--retries", 0, "--output", "out.jsonl"
    status, _, _ = echo(rows, *options, schema=None)
    del sys.modules["prices"]
    good, bad = read_lines("out.jsonl")
    assert (status, good["value"], bad["text"]) == (1, {"amount": "2.50"}, rows[1]["say"])
    assert "it must be positive" in bad["error"]


def test_a_types_columns_are_the_keys_that_it_writes(echo):
    Path("bills.py").write_text(ALIASED)
    rows = [{"say": '{"Total":5,"shop":"a"}'}]
    echo(rows, "--type", "bills:Bill", "--output", "out.csv", schema=None)
    del sys.modules["bills"]
    [row] = read_csv("out.csv")
    assert list(row.items())[1:4] == [("total", "5"), ("store", "a"), ("twice", "10")]


def test_a_type_names_its_extra(run, monkeypatch):
    Path("needy.py").write_text(MODELS)
    monkeypatch.setitem(sys.modules, "pydantic", None)
    monkeypatch.delitem(sys.modules, "tokensieve._constraints.types", raising=False)
    monkeypatch.delattr("tokensieve._constraints.types", raising=False)
    status, _, err = run("Go", "--type", "needy:Price")
    assert (status, ".[pydantic]" in err) == (2, True)


def test_doubtful_rows_are_marked_and_counted(echo):
    says = ['{"id":1}', json.dumps({"note": "long " * 9}), '{"id":1.5}', ""]
    job = [{"say": say} for say in says], "--max-tokens", 40, "--output", "out.csv"
    status, _, err = echo(*job)
    fine, long, fraction, blank = (row["review"] for row in read_csv("out.csv"))
    assert fine == ""
    assert long.startswith("shaped by the budget")
    assert "overruled: id" in fraction
    assert blank.startswith("empty input")
    assert "4 of 4 rows done, 0 failed" in err
    assert "3 worth a second look" in err
    assert "raise --max-tokens" in err
    assert (status, echo(*job, "--strict")[0]) == (0, 3)


def leaning(text):
    """Says `a` or `b`, three to one, and stops."""
    weights = dict.fromkeys([*TOKENS, "end"], 0.0)
    return list((weights | ({"a": 3, "b": 1} if text.endswith(">") else {"end": 1})).values())


def test_choices_come_with_their_probabilities(run):
    run.table = leaning
    Path("in.txt").write_text("Which>\n")
    job = "--prompts", "in.txt", "--choice", "b", "a"
    assert json.loads(run(*job)[1])["probabilities"] == {"a": 0.75, "b": 0.25}
    run(*job, "--output", "out.csv", "--review-below", 0.8)
    expected = {"value": "a", "p_b": "0.25", "p_a": "0.75", "confidence": "0.75"}
    assert (expected | {"review": "unsure"}).items() <= read_csv("out.csv")[0].items()
    shown = "tokensieve: probabilities: a 0.750, b 0.250\n"
    assert run("Which>", "--choice", "b", "a") == (0, "a\n", shown)


@pytest.mark.parametrize("choices", [["A", "a", "a"], ["", "a"], [" a", "a", "a b"]])
def test_choices_that_are_alike_stay_apart(run, choices):
    run.table = leaning
    row = json.loads(run("Which>", "--json", "--choice", *choices)[1])
    assert (row["value"], set(row["probabilities"])) == ("a", set(choices))


def test_a_terminal_shows_progress(echo, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "2/2" in echo(ROWS)[2]


def test_calibrating_takes_out_what_the_model_says_of_nothing(run):
    run.table = leaning
    Path("in.txt").write_text("Which\n")
    job = "--prompts", "in.txt", "--template", "{text}>", "--choice", "b", "a", "--calibrate"
    assert json.loads(run(*job)[1])["probabilities"] == {"a": 0.5, "b": 0.5}
    assert "N/A>" in run.asked


def test_one_prompt_shows_its_confidence_and_overrides(run):
    run.table = leaning
    assert run("Which>", "--regex", "[ab]") == (0, "a\n", "tokensieve: confidence: 0.750\n")
    run.table = writing(lambda prompt: "a")
    status, out, err = run("Which>", "--regex", "[b-z]", "--json")
    assert (status, json.loads(out)["review"]) == (0, ["unsure", "overruled"])
    assert "the model wanted 'a'; the constraint gave 'b'" in err


def test_a_value_that_was_only_respelt_is_shown_but_not_marked_for_review(run):
    run.table = writing(lambda prompt: "007")
    _, out, err = run("Which>", "--regex", "[1-9]", "--json")
    assert (json.loads(out)["value"], json.loads(out)["review"]) == ("7", [])
    assert "the model wanted '007'; the spelling gave '7'" in err


def test_reasoning_is_kept_apart_from_the_value(run):
    Path("in.csv").write_text("prompt,reasoning\nWhy>,mine\n")
    run("--prompts", "in.csv", "--choice", "a", "b", "--reason", 4, "--output", "out.csv")
    [row] = read_csv("out.csv")
    assert (row["value"] in ("a", "b"), row["input_reasoning"]) == (True, "mine")
    assert any(text.startswith("Why>" + row["reasoning"]) for text in run.asked)
    assert row["reasoning"]


def test_a_job_draws_what_generate_many_does(run):
    prompts = [f"Row {n}" for n in range(5)]
    Path("in.txt").write_text("\n".join(prompts))
    _, out, _ = run("--prompts", "in.txt", "--regex", "[a-z]{4}", "--temperature", 1, "--seed", 3)
    model = ts.TableModel(TOKENS, run.table)
    results = ts.generate_many(model, prompts, ts.Regex("[a-z]{4}"), temperature=1, seed=3)
    assert [json.loads(line)["value"] for line in out.splitlines()] == [r.text for r in results]
