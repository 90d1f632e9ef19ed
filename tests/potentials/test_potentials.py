"""The built-in potentials."""

import dataclasses
import json
import math
import os
import signal
import sqlite3
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import closing
from pathlib import Path

import pydantic
import pytest
from support.steering import GRAMMAR, toy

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
        "WITH a AS (SELECT ?) INSERT INTO orders (id) SELECT * FROM a",
        "WITH a AS (SELECT 1) UPDATE orders SET id = id + 100 RETURNING id",
        "SELECT load_extension('none')",
        "SELECT * FROM pragma_optimize",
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


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_DECLTYPES)) as connection:
        connection.executescript("CREATE TABLE t (a); INSERT INTO t VALUES (1), (2), (3)")
        yield connection


@pytest.mark.parametrize("mark", ["?", "?7", ":a", "@a", "$a", "$a::b(c)", "? + :a + ?"])
def test_sqlite_prepares_placeholders_but_cannot_run_them(shop, mark):
    query = f"SELECT name, '?' FROM customers WHERE age > {mark} LIMIT ?;"
    assert (sqlite(shop).complete(query), audit(sqlite(shop), [query])) == (0, [])
    assert sqlite(shop, run=True).complete(query) == ZERO
    assert sqlite(shop).complete(f"SELECT nope FROM customers WHERE age > {mark}") == ZERO
    assert sqlite(shop).complete(f"SELECT age NOT {mark} FROM customers") == ZERO


@pytest.mark.parametrize("is_file", [False, True])
def test_sqlite_reads_all_that_sqlite_can(tmp_path, is_file):
    with closing(sqlite3.connect(path := tmp_path / "odd.db")) as connection:
        connection.executescript(
            """CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
            CREATE VIRTUAL TABLE old USING fts4(body); CREATE VIRTUAL TABLE new USING fts5(body);
            INSERT INTO old VALUES ('a'); INSERT INTO old VALUES ('b');
            CREATE VIEW latin AS SELECT CAST(x'e9' AS TEXT) AS name"""
        )
    queries = [
        "SELECT id FROM boxes WHERE low < 1",
        "SELECT snippet(old) FROM old WHERE old MATCH 'a'",
        "SELECT * FROM new ('a') ORDER BY rank",
        "SELECT name, x'ff' FROM latin",
        "SELECT name FROM pragma_table_info ('boxes') , sqlite_master USING (name)",
        "SELECT replace('a', 'a', 'b') /* open",
    ]
    with closing(sqlite3.connect(path)) as connection:
        potential = sqlite(path if is_file else connection, run=True)
        assert [query for query in queries if potential.complete(query)] == []
        assert audit(potential, queries) == []
        assert potential.complete("SELECT optimize(old) FROM old LIMIT 1") == ZERO
        assert connection.total_changes == 0


def test_sqlite_sees_the_connection_as_it_is(db, monkeypatch):
    monkeypatch.setitem(sqlite3.converters, "ODD", lambda value: {}[value])
    db.create_function("twice", 1, lambda value: 2 * value)
    db.execute("ATTACH ':memory:' AS other")
    db.execute("CREATE TABLE other.u (b odd)")
    db.execute("INSERT INTO u VALUES (1)")
    potential, query = sqlite(db, run=True), "SELECT twice(b), b FROM other . u;"
    assert (potential.complete(query), audit(potential, [query])) == (0, [])
    assert sqlite(db).complete(query) == 0
    db.execute("DROP TABLE u")
    assert sqlite(db).complete(query) == ZERO


def test_sqlite_lets_a_function_query_the_connection(db):
    db.create_function("shout", 0, lambda: db.execute("SELECT 'a'").fetchone()[0] + "!")
    assert sqlite(db, run=True).complete("SELECT shout()") == 0


def test_sqlite_leaves_the_connection_as_it_was(db):
    steps = []
    db.execute("CREATE TABLE secret (b)")
    db.execute("INSERT INTO t VALUES (4)")
    db.row_factory, db.text_factory = sqlite3.Row, bytes.upper
    db.set_authorizer(lambda action, name, *_: name == "secret" or action == sqlite3.SQLITE_PRAGMA)
    potential = sqlite(db, run=True, timeout=0.05)
    assert potential.complete(ENDLESS.format("count(*)")) == ZERO
    db.set_progress_handler(lambda: steps.append(1), 1)
    rows = db.execute("SELECT a FROM t")
    assert (
        potential.complete("SELECT b FROM secret") == potential.prefix("SELECT 1 FROM u ") == ZERO
    )
    assert sqlite(db, run=True).complete("SELECT a FROM t") == 0
    steps.clear()
    assert ([row["a"] for row in rows], db.in_transaction) == ([1, 2, 3, 4], True)
    assert (db.execute("SELECT 'a'").fetchone()[0], bool(steps)) == (b"A", True)
    with pytest.raises(sqlite3.DatabaseError, match="prohibited"):
        db.execute("SELECT b FROM secret")


def test_the_default_limits_count_work_and_not_waiting(db, monkeypatch):
    monkeypatch.setattr("tokensieve.potentials._watchdog.PROCESSOR_SECONDS", 0.1)
    monkeypatch.setattr("tokensieve.potentials._python.PROCESSOR_SECONDS", 1)
    db.create_function("rest", 0, lambda: time.sleep(0.1))
    assert sqlite(db, run=True).complete("SELECT rest() FROM t") == 0
    assert sqlite(db, run=True).complete(ENDLESS.format("count(*)")) == ZERO
    assert python(run=True).complete("import time; time.sleep(1.2)") == 0
    assert python(run=True).complete("while True: pass") == ZERO


@pytest.mark.parametrize("calls_back", [False, True])
def test_ctrl_c_stops_a_query(db, calls_back):
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    db.create_function("begin_soon", 0, timer.start, deterministic=True)
    db.create_function("same", 1, lambda value: value)
    query = ENDLESS.format("count(same(i))" if calls_back else "count(*)")
    with pytest.raises(KeyboardInterrupt):
        sqlite(db, run=True, timeout=600).complete(f"{query} WHERE begin_soon() IS NULL")
    assert db.execute("SELECT count(*) FROM t").fetchone() == (3,)


def test_ctrl_c_ends_a_command(tmp_path):
    script = f"echo $$ > {tmp_path / 'pid'}; kill -INT {os.getpid()}; exec sleep 600"
    with pytest.raises(KeyboardInterrupt):
        lint(["sh", "-c", script], timeout=600, on_error="reject").complete("")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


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
    assert "pip install '.[plot]'" in done.stderr.splitlines()[-1]
