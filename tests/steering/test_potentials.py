"""The built-in potentials."""

import dataclasses
import json
import math
import os
import sqlite3
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pydantic
import pytest
from steering_support import GRAMMAR, toy

import tokensieve as ts
from tokensieve.potentials import audit, json_schema, judge, lint, python, sqlite

ROOT = Path(__file__).parents[2]
ZERO = -math.inf

ODD_QUERIES = [
    "SELECT c.name, nope FROM customers c, (SELECT 1 AS nope) WHERE age > 1e+1 ; -- done",
    "with a AS (SELECT * FROM b), b AS (SELECT 1 x) SELECT x FROM a JOIN b USING (x)",
    "WITH unused AS (SELECT * FROM nowhere WHERE nope) SELECT * FROM main . customers",
    'SELECT t.* FROM "customers" t WHERE name IS NOT DISTINCT FROM city ORDER BY 1 , 2',
    "SELECT age IS DISTINCT FROM id , 'from nowhere '' ; ' /* from x ; */ FROM [customers]",
    "SELECT sum(age) OVER w FROM customers WHERE 1 WINDOW w AS (ORDER BY id), v AS () LIMIT 1",
    "SELECT count(*) FILTER ( WHERE age > 3 ) OVER ( ) FROM customers",
    "SELECT value FROM json_each ('[1]') UNION SELECT id FROM orders GROUP BY 1 HAVING 1",
    "SELECT age AS years FROM customers WHERE years > 3 GROUP BY years , city",
    "/* first */ VALUES (1 , x'00')",
]


@pytest.fixture(params=["file", "connection"])
def shop(request, tmp_path):
    path = tmp_path / "a shop?#.db"
    connection = sqlite3.connect(path)
    connection.executescript((ROOT / "examples" / "shop.sql").read_text())
    yield path if request.param == "file" else connection
    assert connection.execute("SELECT count(*) FROM orders").fetchone() == (11,)
    connection.execute("DELETE FROM orders")
    connection.close()


def test_sqlite_never_rejects_the_beginning_of_a_good_query(shop):
    lines = (ROOT / "benchmarks" / "steering" / "questions.jsonl").read_text().splitlines()
    queries, potential = [json.loads(line)["query"] for line in lines], sqlite(shop, run=True)
    assert [query for query in queries + ODD_QUERIES if potential.complete(query)] == []
    assert audit(potential, queries + ODD_QUERIES) == []


def test_sqlite_rejects_what_is_beyond_repair(shop):
    potential = sqlite(shop)
    assert potential.prefix("SELECT nope ") == potential.prefix("SELECT * FROM custom") == 0
    for prefix in [
        "SELECT * FROM nowhere ",
        "SELECT * FROM orders o JOIN nowhere ",
        "SELECT nope FROM orders WHERE ",
        "SELECT id FROM orders, customers WHERE ",
        "SELECT id FROM orders WHERE nope = 1 ORDER ",
        "SELECT nope FROM orders;",
        "SELECT FROM ",
        "Here is ",
    ]:
        assert potential.prefix(prefix) == ZERO, prefix


@pytest.mark.parametrize("run", [False, True])
def test_sqlite_only_reads(shop, run, tmp_path):
    for text in [
        "DELETE FROM orders",
        "WITH a AS (SELECT 1) DELETE FROM orders",
        "SELECT 1; DROP TABLE orders",
        f"ATTACH '{tmp_path / 'new.db'}' AS other",
        f"VACUUM INTO '{tmp_path / 'new.db'}'",
        "PRAGMA user_version = 3",
        "SELECT ?",
        "SELECT 1\0",
        "-- nothing",
        "",
    ]:
        assert sqlite(shop, run).complete(text) == ZERO, text
    assert not (tmp_path / "new.db").exists()


def test_sqlite_runs_only_on_request_and_within_its_time(shop):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    for text in (endless, "SELECT json('{')"):
        assert sqlite(shop).complete(text) == 0
        assert sqlite(shop, run=True, timeout=0.05).complete(text) == ZERO


def test_sqlite_tells_a_bad_database_from_a_bad_query(tmp_path):
    with pytest.raises(FileNotFoundError, match="no database file"):
        sqlite(tmp_path / "missing.db")
    with pytest.raises(ValueError, match="not a database"):
        sqlite(ROOT / "examples" / "shop.sql")
    connection = sqlite3.connect(":memory:")
    potential = sqlite(connection)
    connection.close()
    with pytest.raises(ts.PotentialError, match="closed database"):
        potential.complete("SELECT 1")


ODD_PROGRAMS = [
    "def f():\n    def g():\n        nonlocal x\n    x = 1\n",
    "x = (1 if 2\n  else 3)\ny = 1 + \\\n  2\ns = '''\nnot code (\n'''\n",
    "try:\r\n\tx = 1\r\n\r\n# note\r\nfinally:\r\n\tpass\r\n",
    "@staticmethod\n\ndef f(a,\nb):\n  return '\\d'\nmatch f:\n  case 1:\n    pass\n",
    "x = {1:\n2,\n**{}\n}\nprint(*[\nx\nfor x in x], sep=\n'')\nwith (\nopen(0) as f\n):\n  pass",
]


def test_python_tells_incomplete_from_invalid():
    potential = python()
    assert [program for program in ODD_PROGRAMS if potential.complete(program)] == []
    assert audit(potential, ODD_PROGRAMS) == []
    lines = Path(textwrap.__file__).read_text().splitlines(keepends=True)
    assert not any(potential.prefix("".join(lines[:end])) for end in range(0, len(lines), 3))
    assert (potential.prefix("def f(x):\n"), potential.complete("def f(x):\n")) == (0, ZERO)
    for text in ["x = = 1\n", "def f(x):\nreturn x\n", "return 1\n", "\0\n", "(" * 5000 + "\n"]:
        assert potential.prefix(text) == potential.complete(text) == ZERO


def test_python_runs_only_on_request(tmp_path):
    program = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    assert python().complete(program) == python().prefix(program) == 0
    with pytest.raises(ValueError, match="run=True"):
        python("assert True")
    assert not (tmp_path / "ran").exists()
    assert python(run=True).complete(program) == 0
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "tests",
    [
        "\ufeff  assert double(2) == 4\r\n",
        ["assert double(0) == 0", "assert double(2) == 4"],
        "def test_double():\n  assert double(2) == 4",
        "async def test_double():\n  assert double(2) == 4",
        "class TestDouble:\n  def test_two(self):\n    assert double(2) == 4",
        "import unittest\nclass T(unittest.TestCase):\n  def test(s): s.assertEqual(double(2), 4)",
        "from unittest import *\nclass T(TestCase):\n  def test(s): assert double(2) == 4\nmain()",
        "import unittest\nclass T(unittest.TestCase):\n  def test(s): yield; assert double(2) == 4",
        "class Test:\n  def setup_method(s): s.x = 2\n  def test(s): assert double(s.x) == 4",
        "class Test:\n  def setup_class(c): c.x = 2\n  def test(s): assert double(s.x) == 4",
        "x = []\ndef setup_function(f): x.append(2)\ndef test(): assert double(*x) == 4",
        "def test():\n  yield\n  assert double(2) == 4",
        "async def test():\n  yield\n  assert double(2) == 4",
        "def check(x): assert double(x) == 4\ndef test(): yield check, 2",
    ],
)
def test_python_runs_each_kind_of_test(tests):
    potential = python(tests, run=True, timeout=30)
    assert potential.complete("def double(x): return x + x") == 0
    assert potential.complete("def double(x): return x") == ZERO


def test_python_runs_the_finished_statements_of_a_prefix():
    potential = python(run=True, timeout=30)
    assert potential.prefix("x = 1 / 0\ndef f(") == potential.prefix("1 / 0\nif 1:\n") == ZERO
    assert potential.prefix("x = 1 / 0") == potential.prefix("try:\n  1 / 0\n") == 0
    # The loop's body may yet get a `break`.
    assert potential.prefix("for x in 1, 0:\n  1 / x\n") == 0


def test_python_does_not_pass_code_that_leaves_early_or_exceeds_a_limit(monkeypatch):
    monkeypatch.setenv("PRIVATE_SETTING", "1")
    potential = python("pass", run=True, timeout=30, memory=1 << 28)
    for program in [
        "raise SystemExit",
        "import os; os._exit(0)",
        "x = bytearray(1 << 29)",
        "input()",
        "import os; os.environ['PRIVATE_SETTING']",
    ]:
        assert potential.complete(program) == ZERO, program
    assert python(run=True, timeout=0.3).complete("while True: pass") == ZERO
    assert python(run=True, timeout=0.3).prefix("import time; time.sleep(60)\n") == 0


def test_python_ends_the_processes_that_the_code_started(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    program = f"import subprocess\nsubprocess.Popen(['sleep', '60'], stdout=open('{pipe}', 'w'))"
    assert python(run=True, timeout=30).complete(program) == 0
    # The pipe has no writer once the sleeper is gone.
    for _ in range(1000):
        try:
            assert os.read(reader, 1) == b""
            break
        except BlockingIOError:
            time.sleep(0.01)
    else:
        pytest.fail("the process is still running")
    os.close(reader)


def test_lint_gives_the_text_to_a_command():
    by_file = lint([sys.executable, "-m", "py_compile", "{file}"], suffix=".py", timeout=30)
    assert (by_file.complete("x = 'é'"), by_file.complete("x = ")) == (0, ZERO)
    run = ts.steer(toy(), "", GRAMMAR, potentials=[lint("grep -q '^a'")], particles=50, seed=0)
    assert set(run.probs) == {"aaa", "ab"}
    with pytest.raises(ts.PotentialError, match="killed after"):
        lint("sleep 60", timeout=0.1).complete("")
    with pytest.raises(FileNotFoundError, match="no command"):
        lint("no-such-linter")


def test_json_schema_validates_in_full():
    schema = {"type": "array", "uniqueItems": True, "items": {"$ref": "urn:example:item"}}
    potential = json_schema(schema, resources={"urn:example:item": {"format": "date"}})
    assert potential.complete(' [{"a": 1}, "2024-02-29"]') == 0
    for text in ["[1, 1.0]", '["2023-02-29"]', '[{"a": 1, "a": 2}]', "[NaN]", "[", "[" * 9999]:
        assert potential.complete(text) == ZERO, text
    assert json_schema(ts.JsonSchema({"minimum": 3})).complete("2") == ZERO
    for bad in (schema, {"type": "text"}, "{"):
        with pytest.raises(ts.ConstraintError, match="not valid"):
            json_schema(bad)


def test_json_schema_runs_the_validators_of_a_type():
    class Span(pydantic.BaseModel):
        start: int
        end: int

        @pydantic.model_validator(mode="after")
        def is_ordered(self):
            assert self.start < self.end
            return self

    potential = json_schema(Span)
    assert potential.complete('{"start": 1, "end": 2}') == 0
    assert potential.complete('{"start": 2, "end": 1}') == ZERO


@pytest.mark.parametrize("question", ["{good}?", "Is {text} {good}?"])
def test_a_judge_weighs_yes_against_no_in_one_batch(question):
    asked = set()

    def table(text):
        asked.add(text)
        if text.endswith("n"):
            return [0, 0, 0, 1, 1]
        return [3, 3, 4, 0, 10] if "aaa" in text else [1, 0, 6, 0, 13]

    model = ts.TableModel(["yes", "Yes", "n", "o"], table)
    potential = judge(model, question)
    assert potential.complete("aaa") == pytest.approx(math.log(6 / 8))
    assert potential.complete("b") == pytest.approx(math.log(1 / 4))
    assert asked & {"b\n\n{good}?", "Is b {good}?"}
    model.calls = 0
    run = ts.steer(toy(), "", ts.Regex("a|b"), potentials=[potential], particles=50, seed=0)
    assert (model.calls, run.usage.potential_calls) == (1, 2)


def test_audit_finds_both_kinds_of_violation():
    hasty = ts.potential(lambda text: text.endswith("."), lambda text: "," not in text, name="dot")
    (found,) = audit(hasty, ["a, b.", "a, b", "c."])
    assert dataclasses.astuple(found)[:2] == ("a, b.", "a,")
    sure = ts.check(lambda text, done: text == "a" or (False if done else None))
    assert [(each.text, each.prefix) for each in audit(sure, ["a", "ab", "b"])] == [("ab", "a")]


def test_steering_needs_only_numpy():
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "matplotlib", "jsonschema_rs", "pydantic"]))
import tokensieve as ts
model = ts.TableModel(["1"], lambda _: [1, 1])
ts.steer(model, "", ts.Regex("1"), potentials=[ts.potentials.python()]).plot()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'tokensieve[plot]'" in done.stderr.splitlines()[-1]
