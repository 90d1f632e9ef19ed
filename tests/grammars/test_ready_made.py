"""`ts.grammars`, against the standard library's own readers."""

import ast
import json
import random
import sqlite3
import string
import sys
import warnings

import pytest
from support.walking import vocabulary, walks

import tokensieve as ts


def mutations(texts, alphabet, count):
    rng = random.Random(0)
    for _ in range(count):
        text = rng.choice(texts)
        at = rng.randrange(len(text))
        yield text[:at] + rng.choice(["", *alphabet]) + text[at + rng.randint(0, 1) :]


def succeeds(read, text):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            read(text)
    except (SyntaxError, ValueError):
        return False
    return True


def test_json_agrees_with_the_standard_library():
    samples = [' {"a": [1, -0.5e+3, true, null], "é\\u00e9\\n": {}}\n', '[[], "\\"", 10, false]']
    texts = [*samples, *mutations(samples, ' ,:"\\01e.-{}[]\t', 1500)]
    assert [t for t in texts if ts.grammars.json().matches(t) != succeeds(json.loads, t)] == []


PYTHON = [
    "import a.b as c, d\nfrom ..e import (f as g,)\nglobal x",
    "@cache\nasync def f(a, /, b=1, *c: int, d, **e) -> None:\n    await g(*a, k=1, **e)\n",
    "class A(B, metaclass=C):\n\n    # why\n    x: int = 0\n    def f(s): return lambda y=1: y",
    "for i, (j, *k) in x:\n\tif a < b is not c: continue\n\telif not d: pass\nelse:\n\tdel a[0]\n",
    "try:\n  x = yield\nexcept (A, B) as e:\n  raise C from e\nelse: y += 1\nfinally: z()\n",
    "with a as b, c:\n    while (n := f()): x = {k: v for k, v in y if k}; z = [*a, b][1:, ::2]\n",
    "match p:\n    case [1, *r] | {'k': -2, **m} if r: pass\n    case A(x, y=None) as q: match = 1",
    "s = 'a\\n' \"b\" '''c\n'd'''; t = rb'\\x'; u = f'{a!r:>{w}} {{ {b.c[0]=}'\n",
    "n = 0x_ff + 1_0.5e-3j ** -.5 // 0o7 @ ~b if é else \\\n  (1,\n# inside\n  ...)\r\n",
]
NOT_PYTHON = [
    *("x = class\n", "a ifb else c\n", "for xin y: pass\n", "1 = x\n", "f() += 1\n", "x = 012\n"),
    *("f(a=1, b)\n", "def f(a=1, b): pass\n", "if x:\npass\n", "if x:\n  a\n b\n", "a\n  b\n"),
    *("'a' b'c'\n", "f'{}'\n", "'\\x4'\n", "1.real\n", '"""a"\n', "try: a\n", "x = (1\n", "a b"),
    "  a\n",
]


@pytest.mark.parametrize("text", PYTHON)
def test_python_admits(text):
    ast.parse(text)
    assert ts.grammars.python().matches(text)


@pytest.mark.parametrize("text", NOT_PYTHON)
def test_python_refuses(text):
    assert not succeeds(ast.parse, text)
    assert not ts.grammars.python().matches(text)


def test_python_admits_only_what_the_interpreter_does():
    # Before 3.12 a field of a formatted string could not hold every expression.
    samples = [text for text in PYTHON if sys.version_info >= (3, 12) or "f'" not in text]
    admitted = list(filter(ts.grammars.python().matches, mutations(samples, " ,:=*(.1a\n", 1500)))
    assert len(admitted) > 200
    assert [text for text in admitted if not succeeds(ast.parse, text)] == []


@pytest.mark.parametrize("module", [string, json.decoder, random], ids=lambda m: m.__name__)
def test_python_admits_the_standard_library(module):
    with open(module.__file__, encoding="utf-8") as file:
        assert ts.grammars.python().matches(file.read())


@pytest.fixture
def shop():
    connection = sqlite3.connect(":memory:")
    connection.executescript(
        """CREATE TABLE users (id INTEGER, name TEXT);
        CREATE TABLE orders (id INTEGER, user_id INTEGER, total REAL, "group" TEXT);
        CREATE VIEW large AS SELECT total FROM orders WHERE total > 9;"""
    )
    yield connection
    connection.close()


QUERIES = [
    "select * from USERS",
    "SELECT DISTINCT name AS n1, count(*) FROM users GROUP BY name HAVING count(*)>1 LIMIT 2;",
    "SELECT u.name, sum(o.total) FROM users u LEFT JOIN orders AS o ON o.user_id = u.id",
    'SELECT orders."group", [total] FROM orders WHERE total NOT BETWEEN 1 AND 2.5 ORDER BY 2 DESC',
    "SELECT id FROM users WHERE name LIKE 'a''%' OR id IN(SELECT id FROM orders) UNION SELECT 1",
    "SELECT CASE WHEN total IS NOT NULL THEN -total ELSE CAST(total AS text) END FROM large",
    "SELECT rank() OVER (PARTITION BY user_id ORDER BY total) FROM orders",
    "SELECT rowid, users.OID FROM users WHERE _rowid_ = 0x1F",
    "select 1 is distinct from 2, not 0X1f is null or 'a' not like 'b'",
]


@pytest.mark.parametrize("query", QUERIES)
def test_sql_admits(shop, query):
    shop.execute(query)
    assert ts.grammars.sql().matches(query)


def test_sql_has_syntax_for_any_names():
    queries = ["SELECT email FROM main.people cust", "SELECT 1 FROM notes WHERE notes MATCH 'a'"]
    queries += ["SELECT value FROM t, json_each(t.tags) WHERE a NOT REGEXP 'b'"]
    assert all(map(ts.grammars.sql().matches, queries))
    assert not ts.grammars.sql().matches("DELETE FROM users")
    assert ts.grammars.sql(writes=True).matches("DELETE FROM users")


def test_sql_walks_have_sqlites_syntax(shop):
    words = "SELECT FROM WHERE JOIN ON AS NOT AND IN IS NULL BY ORDER GROUP LIMIT UNION CASE WHEN"
    words += " THEN END BETWEEN users orders id total u count 1 'a' ( ) , . * - = <"
    pieces = [*words.split(), *(f" {word} " for word in words.split())]
    vocab = vocabulary([*pieces, *string.ascii_letters, *" '\"`[]"])
    for query in walks(ts.grammars.sql(), vocab, 150, 40):
        try:
            shop.execute("EXPLAIN " + query)
        except sqlite3.OperationalError as error:
            reason = str(error)
        else:
            continue
        assert not any(w in reason for w in ("syntax", "unrecognized", "incomplete")), query
