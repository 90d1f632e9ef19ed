"""`ts.grammars.sql` with a connection, against SQLite itself."""

import json
import pickle
import random
import sqlite3
import string
from contextlib import closing

import pytest
from support import models
from support.walking import admits, vocabulary, walks

import tokensieve as ts

SCHEMA = """
CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE orders (id INTEGER, user_id INTEGER, total REAL, "group" TEXT, tags TEXT,
    tax AS (total / 5));
CREATE TABLE codes (name TEXT PRIMARY KEY, "1" TEXT, "a""b]") WITHOUT ROWID;
CREATE VIEW large AS SELECT total FROM orders WHERE total > 9;
CREATE VIRTUAL TABLE notes USING fts5(body);
ATTACH ':memory:' AS old;
CREATE TABLE old.users (id, phone);
"""


def connect():
    connection = sqlite3.connect(":memory:")
    connection.executescript(SCHEMA)
    return connection


@pytest.fixture
def shop():
    connection = connect()
    yield connection
    connection.close()


def fault(connection, statement):
    try:
        connection.execute(f"EXPLAIN {statement}")
    except sqlite3.Error as error:
        return str(error)
    return None


VALID = r"""
select * from USERS;
SELECT DISTINCT name AS n1, count(*) FROM users GROUP BY name HAVING count(*)>1 LIMIT 2
SELECT cust.name, sum(o.total) revenue FROM users cust JOIN orders o ON user_id = cust.id GROUP BY 1 HAVING revenue > 9 ORDER BY revenue DESC
SELECT orders."group", [total], `a"b]` FROM orders, codes WHERE total NOT BETWEEN 1 AND 2.5 ORDER BY 2
SELECT id FROM users WHERE name LIKE 'a''%' ESCAPE '\' OR id IN(SELECT id FROM orders) UNION SELECT 1
SELECT CASE WHEN total IS NOT NULL THEN -total ELSE CAST(total AS decimal(5, 2)) END FROM large
SELECT rank() OVER (PARTITION BY user_id ORDER BY total) AS place FROM orders ORDER BY place
SELECT sum(sum(total)) OVER (ORDER BY user_id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM orders GROUP BY user_id
SELECT count(DISTINCT city), count(*) FILTER (WHERE id > 1), max(min(id), 0) FROM users
SELECT rowid, users.OID FROM users WHERE _rowid_ = 0x1F AND name <> x'00ff' AND id < 1e+3
SELECT max(n) FROM (SELECT count(*) AS n FROM orders GROUP BY user_id)
SELECT t.n, name FROM users JOIN (SELECT user_id, count(*) n FROM orders GROUP BY 1) t ON t.user_id = id
SELECT id FROM users, (SELECT id AS other FROM orders)
WITH recent(newest) AS (SELECT max(id) FROM orders), two AS (SELECT * FROM recent) SELECT newest FROM two
WITH RECURSIVE up(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM up WHERE n < 9) SELECT sum(n) FROM up
SELECT name, (SELECT sum(total * u.id) FROM orders WHERE user_id = u.id AND city = 'x') FROM users u
SELECT name FROM users WHERE NOT EXISTS (SELECT * FROM orders WHERE user_id = users.id)
SELECT id, name FROM users LEFT OUTER JOIN orders USING (id)
SELECT name, total FROM users NATURAL JOIN orders NATURAL JOIN codes
SELECT u.id AS id FROM users u, orders ORDER BY id
SELECT * FROM users UNION SELECT * FROM codes ORDER BY city, 1 DESC NULLS LAST
SELECT u.name FROM users u EXCEPT SELECT c.* FROM (SELECT name FROM codes) c ORDER BY u.name
SELECT * FROM (SELECT id FROM users LIMIT 1) UNION ALL SELECT * FROM (SELECT id FROM orders)
SELECT id FROM orders WHERE (user_id, total) IN (SELECT user_id, max(total) FROM orders GROUP BY 1)
SELECT id FROM users WHERE (id, name) > (1, 'a') AND city = "New York" AND name IN ("a", "b")
SELECT body, rank, bm25(notes) FROM notes WHERE notes MATCH 'late' ORDER BY rank
SELECT value, tags ->> '$[0]' FROM orders, json_each(orders.tags)
SELECT name AS 名前, id AS "the id" FROM users ORDER BY 名前 COLLATE nocase, "THE ID" LIMIT 1 OFFSET 2
SELECT phone, city FROM old.users AS was JOIN main.users USING (id)
SELECT CAST(total AS double precision) AS 'the ''sum''' FROM orders ORDER BY "the 'sum'"
SELECT count(*) FROM users HAVING count(*) > 1
SELECT id FROM users JOIN (SELECT * FROM orders WHERE total > 1) USING (id)
SELECT column2 FROM (VALUES (1, 2), (3, 4))
select 1 is distinct from 2, not 0X1f is null or 'a' not like 'b', true
"""  # noqa: E501
CHANGES = """
INSERT INTO users VALUES (1, 'a', NULL), (2, "b", 'c')
INSERT OR IGNORE INTO orders (id, total) SELECT id, 1 FROM users RETURNING *
INSERT INTO orders SELECT 1, 2, * FROM codes
UPDATE orders AS o SET total = total * 2, "group" = (SELECT city FROM users WHERE id = o.id)
WITH old AS (SELECT 1 id) DELETE FROM users WHERE id IN (SELECT id FROM old) RETURNING name
"""
INVALID = """
SELECT email FROM users
SELECT name FROM people
SELECT users.total FROM users
SELECT users.name FROM users u
SELECT total FROM users
SELECT id FROM users JOIN orders
SELECT 1 FROM users JOIN orders ON id = 1
SELECT 1 FROM users JOIN orders ON name = 'a' JOIN codes
SELECT u.id FROM users u, orders ORDER BY id
SELECT * FROM users, users
SELECT * FROM users JOIN orders USING (name)
SELECT name FROM users ORDER BY age
SELECT name AS n, n FROM users
SELECT n FROM (SELECT count(*) FROM users)
SELECT `1` FROM codes, (SELECT 1)
SELECT 1 FROM users u, (SELECT u.id)
SELECT 1 FROM users LIMIT id
SELECT rowid FROM codes
SELECT nameid FROM users
SELECT phone FROM users
SELECT 1 FROM old.orders
SELECT name FROM users HAVING count(*) > 1
SELECT count(*) OVER (PARTITION BY count(*)) FROM users HAVING 1
SELECT shout(name) FROM users
SELECT abs(1, 2)
SELECT coalesce(1)
SELECT group_concat(DISTINCT name, ',') FROM users
SELECT 1 FROM users WHERE count(*) > 1
SELECT count(*) AS n FROM users WHERE n > 1
SELECT max(count(*)) FROM users
SELECT name FROM users ORDER BY count(*)
SELECT count(*) FROM users GROUP BY 1
SELECT 1 FROM users u WHERE 1 = (SELECT max(u.id) FROM orders)
SELECT rank() FROM users
SELECT 5, rank() OVER () FROM users GROUP BY 1
SELECT -5 AS k FROM users GROUP BY k ORDER BY rank() OVER ()
SELECT 1 FROM users WHERE rank() OVER () = 1
SELECT sum(id) OVER (RANGE 1 PRECEDING) FROM users
SELECT name FROM users ORDER BY 2
SELECT name FROM users ORDER BY (-1)
SELECT id, name FROM users UNION SELECT id FROM orders
SELECT id FROM users UNION SELECT * FROM orders
SELECT id FROM users UNION SELECT id FROM orders ORDER BY city
SELECT 1 FROM users WHERE id IN (SELECT * FROM orders)
SELECT (1, 2)
SELECT *
VALUES (1), (1, 2)
WITH c(a, b) AS (SELECT 1) SELECT * FROM c
WITH users AS (SELECT * FROM users) SELECT * FROM users
WITH c(n) AS (SELECT 1 UNION SELECT max(n) FROM c) SELECT * FROM c
INSERT INTO users VALUES (1)
INSERT INTO users (id) SELECT * FROM users
UPDATE orders SET tax = 1
UPDATE users SET id = max(id)
DELETE FROM large
DELETE FROM users RETURNING id AS n, n
"""


def test_valid_statements_are_admitted(shop):
    reads, writes = ts.grammars.sql(shop), ts.grammars.sql(shop, writes=True)
    queries, changes = VALID.strip().splitlines(), CHANGES.strip().splitlines()
    assert [text for text in queries + changes if fault(shop, text)] == []
    assert [text for text in queries if not reads.matches(text)] == []
    assert [text for text in queries + changes if not writes.matches(text)] == []
    assert not any(map(reads.matches, changes))


def test_invalid_statements_are_refused(shop):
    constraint, statements = ts.grammars.sql(shop, writes=True), INVALID.strip().splitlines()
    assert [text for text in statements if not fault(shop, text)] == []
    assert list(filter(constraint.matches, statements)) == []


def test_double_quotes_make_a_string_only_where_a_value_is_usual(shop):
    constraint = ts.grammars.sql(shop)
    assert constraint.matches('SELECT name || " " FROM users WHERE city = "Oslo"')
    assert not constraint.matches('SELECT "email" FROM users')
    assert not constraint.matches('SELECT 1 FROM users ORDER BY "email"')
    assert not constraint.matches('SELECT 1 FROM users WHERE id = "total"')


def test_aliases_limit_the_columns_that_a_select_list_anticipates(shop):
    query = "SELECT max(n) AS most FROM (SELECT count(*) AS n FROM orders) anything ORDER BY most"
    assert ts.grammars.sql(shop, aliases=["n"]).matches(query)
    assert not ts.grammars.sql(shop, aliases=[]).matches(query)
    assert ts.grammars.sql(shop, aliases=[]).explain("SELECT u.email FROM").offset == 9


def test_the_connections_own_functions_and_authorizer_apply(shop):
    def authorize(action, table, *_):
        return sqlite3.SQLITE_DENY if (action, table) == (sqlite3.SQLITE_READ, "codes") else 0

    shop.create_function("shout", 1, str.upper)
    shop.set_authorizer(authorize)
    constraint = ts.grammars.sql(shop)
    assert constraint.matches("SELECT shout(name) FROM users")
    assert not constraint.matches("SELECT shout(name, 1) FROM users")
    assert not constraint.matches("SELECT name FROM codes")
    assert not constraint.matches("SELECT load_extension('x')")


def test_a_catalog_that_cannot_be_read_is_refused(shop):
    shop.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action == sqlite3.SQLITE_PRAGMA))
    with pytest.raises(ts.ConstraintError, match="not authorized"):
        ts.grammars.sql(shop)
    with pytest.raises(TypeError, match="Connection"):
        ts.grammars.sql("shop.db")


def test_collations_are_the_connections(shop):
    for name in ("kept", "lost"):
        shop.create_collation(name, lambda a, b: len(a) - len(b))
    shop.execute("CREATE TABLE words (word COLLATE lost)")
    shop.create_collation("lost", None)
    constraint = ts.grammars.sql(shop)
    assert constraint.matches("SELECT name FROM users ORDER BY name COLLATE kept")
    for text in ["SELECT word FROM words ORDER BY 1", "SELECT 'a' < 'b' COLLATE lost"]:
        assert fault(shop, text)
        assert not constraint.matches(text)


def test_a_virtual_tables_own_tables_are_left_out(shop):
    assert not fault(shop, "DELETE FROM notes_data")
    assert not ts.grammars.sql(shop, writes=True).matches("DELETE FROM notes_data")


def test_a_temporary_view_keeps_columns_from_every_query(shop):
    shop.executescript("""
        INSERT INTO users VALUES (1, 'Ada', 'Oslo');
        CREATE TEMP VIEW users AS SELECT id, name FROM main.users;
    """)
    constraint = ts.grammars.sql(shop)
    assert not constraint.matches("SELECT city FROM users")
    assert not constraint.matches("SELECT city FROM main.users")
    for text in [
        "city FROM users, (SELECT 1 city)",
        "(SELECT city FROM users) FROM (SELECT 1 city)",
    ]:
        assert constraint.matches(f"SELECT {text}")
        assert shop.execute(f"SELECT {text}").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT id FROM users, (SELECT * FROM orders WHERE ",
        "SELECT id FROM users, (SELECT id FROM ",
        "SELECT `1` FROM codes, (SELECT 2 FROM ",
        "SELECT 1 FROM users JOIN large ON id = 1 JOIN (SELECT 1 AS id FROM ",
    ],
)
def test_a_subquery_stops_where_its_columns_would_clash(shop, byte_vocab, text):
    assert not ts.compile(ts.grammars.sql(shop), byte_vocab).matcher().advance_text(text)


def generated(tables):
    connection = sqlite3.connect(":memory:")
    for name, columns in tables.items():
        connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
    return connection


@pytest.mark.parametrize("width", [100, 2000])
def test_wide_tables(gpt2, width):
    (tokenizer, vocab), columns = gpt2, [f"c{at}" for at in range(width)]
    with closing(generated({"a": columns, "b": columns})) as connection:
        constraint = ts.grammars.sql(connection, writes=True)
        joined = "SELECT 1 FROM a NATURAL JOIN b"
        assert constraint.matches(joined) == (fault(connection, joined) is None)
    index = ts.compile(constraint, vocab)
    for text in [
        "SELECT * FROM a UNION SELECT * FROM b",
        "INSERT INTO a SELECT * FROM b",
        "INSERT INTO a (c1) VALUES (1)",
        "SELECT a.c1 FROM a JOIN b ON a.c2 = b.c3",
    ]:
        assert admits(index, tokenizer.encode(text), 60), text


@pytest.mark.parametrize("aliases", [None, []])
def test_a_large_database_near_the_end_of_a_budget(gpt2, aliases):
    (tokenizer, vocab), rng = gpt2, random.Random(0)

    def names(count):
        return ["x" + "".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(count)]

    tables = {name: names(15) for name in names(200)} | {"users": ["name", "city"]}
    with closing(generated(tables)) as connection:
        index = ts.compile(ts.grammars.sql(connection, aliases=aliases), vocab)
    tokens = tokenizer.encode("SELECT users.name, max(users.city), count(*) FROM users")
    assert admits(index, tokens, len(tokens) + 6)


def test_a_budgets_mask_that_runs_short_of_work_offers_fewer_tokens(shop, gpt2):
    def allowed(**limits):
        matcher = ts.compile(ts.grammars.sql(shop), gpt2[1], limits=limits).matcher(200)
        assert matcher.advance_text("SELECT " + "".join(f"a{at}.b, " for at in range(12)))
        tokens = matcher.allowed_tokens()
        assert all(matcher.fork().advance(token) for token in tokens[:: len(tokens) // 20 + 1])
        return set(tokens.tolist())

    assert set() < allowed(step_work=200_000) < allowed()


@pytest.mark.parametrize("name", ['a"b', "x/ | /.*", "a`; --\n", "é ]#", "select", "1st", "É"])
def test_names_stay_text(shop, name):
    quoted = '"' + name.replace('"', '""') + '"'
    shop.execute(f"CREATE TABLE {quoted} ({quoted})")
    shop.row_factory, shop.text_factory = sqlite3.Row, bytes
    constraint = ts.grammars.sql(connection=shop, writes=True)
    assert constraint.matches(f"SELECT {quoted}.{quoted} FROM {quoted}")
    assert constraint.matches(f"DELETE FROM {quoted}")
    assert not constraint.matches(f"SELECT id FROM {name}")
    assert not constraint.matches("SELECT 1 FROM é")


@pytest.mark.parametrize("opener", ["(", "~", "NOT ", "abs(", "(SELECT ", "1 IN (SELECT * FROM ("])
def test_nesting_stops_before_sqlites_parser_overflows(shop, opener):
    vocab = vocabulary([*string.printable, opener])
    matcher = ts.compile(ts.grammars.sql(shop), vocab).matcher(max_tokens=400)
    text, piece = "SELECT ", opener + "SELECT " * opener.endswith("FROM (")
    assert matcher.advance_text(text)
    while matcher.advance_text(piece):
        text += piece
    assert text.count(piece) >= 3
    rng = random.Random(0)
    while not matcher.is_complete:
        token = int(rng.choice(matcher.allowed_tokens()))
        assert matcher.advance(token)
        text += vocab.token_bytes(token).decode()
    assert fault(shop, text) is None


WORDS = """SELECT FROM WHERE JOIN LEFT RIGHT FULL NATURAL ON USING AS NOT AND OR IN IS NULL BY
    ORDER GROUP HAVING LIMIT OFFSET UNION ALL EXCEPT CASE WHEN THEN ELSE END BETWEEN LIKE
    ESCAPE MATCH WITH VALUES DISTINCT EXISTS CAST COLLATE nocase int DESC OVER PARTITION
    FILTER ROWS RANGE CURRENT ROW PRECEDING FOLLOWING UNBOUNDED INSERT INTO UPDATE SET
    DELETE RETURNING true users orders codes large notes json_each id name total body rank
    old rowid value column1 a b count max sum abs coalesce lag 0 1 2 'a' "a" "1" [id] ( ) , . *
    - + = < ||
""".split()  # noqa: SIM905
PHRASES = [
    "(SELECT ",
    "a.",
    "old.",
    "users.",
    "count(*)",
    "max(",
    " OVER(",
    "a.*",
    "),",
    "_,",
    "_.",
]
LETTERS = [*string.ascii_letters, *string.digits, *"_ '\"`[]().,*+=<>!|-;"]


def wordy_walks(constraint, count, seed=0):
    """Statements of whole words, each walk with its own tastes and budget."""
    pieces = [f" {word} " for word in WORDS] + PHRASES
    vocab, rng = vocabulary([*pieces, *LETTERS]), random.Random(seed)
    index = ts.compile(constraint, vocab)
    for _ in range(count):
        weights = [rng.choice([0.02, 0.3, 1, 1, 8]) for _ in pieces] + [1e-3] * len(LETTERS) + [0.1]
        matcher, text = index.matcher(max_tokens=rng.randrange(12, 90)), b""
        while not matcher.is_finished:
            allowed = matcher.allowed_tokens().tolist()
            assert allowed, f"dead end after {text!r}"
            (token,) = rng.choices(allowed, [weights[token] for token in allowed])
            assert matcher.advance(token), (text, vocab.token_bytes(token))
            text += b"" if token in vocab.eos_token_ids else vocab.token_bytes(token)
        yield text.decode()


@pytest.mark.parametrize("options", [{}, {"writes": True}, {"aliases": ["a"]}], ids=str)
def test_walks_prepare(shop, options):
    statements = list(wordy_walks(ts.grammars.sql(shop, **options), 80))
    assert [(text, why) for text in statements if (why := fault(shop, text))] == []
    assert sum(" JOIN " in text for text in statements) > 3


@pytest.fixture(scope="module")
def gpt2():
    tokenizer = models.tokenizer(models.GPT2)
    return tokenizer, ts.Vocabulary.from_tokenizer(tokenizer)


def test_real_tokens_write_valid_queries_and_no_others(shop, gpt2):
    tokenizer, vocab = gpt2
    constraint = ts.grammars.sql(shop)
    index = ts.compile(constraint, vocab)
    assert all(admits(index, tokenizer.encode(text)) for text in VALID.strip().splitlines())
    assert [text for text in walks(constraint, vocab, 30, 30) if fault(shop, text)] == []


def assert_masks_agree(index, texts, max_tokens):
    """With `advance`, for every token, after each byte of `texts`."""
    for text in texts:
        for end in range(len(data := text.encode()) + 1):
            matcher = index.matcher(max_tokens=max_tokens and end + max_tokens)
            if not all(matcher.advance(byte) for byte in data[:end]):
                assert max_tokens
                break
            taken = [token for token in range(index.vocab.size) if matcher.fork().advance(token)]
            assert matcher.allowed_tokens().tolist() == taken, data[:end]


def crossing_vocabulary():
    """Each byte, and tokens that cross from one lexeme into others."""
    pieces = [" FROM", " users", "SELECT ", "_,", "_.id", "a.a", '")', '"(', '""', "')", "' ", "x'"]
    pieces += [
        "é,",
        "1e",
        "1,",
        "1 FROM",
        ".5",
        ".name",
        "(*)",
        ");\n",
        "\n```",
        "s\n",
        " ORDER BY",
    ]
    pieces += ["id", "city", "count", "]]", "<=", "--", "->", "12", "  a", b"a\xc3", b"\xa9 "]
    return vocabulary([*(bytes([byte]) for byte in range(256)), *pieces])


@pytest.mark.parametrize("max_tokens", [None, 10, 18])
def test_masks_agree_with_advance(shop, max_tokens):
    texts = ['SELECT u.id, count(*) é FROM users u WHERE city<="a""" ORDER BY 1, é']
    texts += ["SELECT phone AS'a''',1 AS 'b' FROM old.users"]
    texts += ["SELECT [a b],x'00',.5e1 FROM(SELECT 'é' `a b`)UNION SELECT * FROM codes ORDER BY 2;"]
    index = ts.compile(ts.grammars.sql(shop), crossing_vocabulary())
    assert_masks_agree(index, texts, max_tokens)


def test_a_budget_closes_with_the_databases_own_tables(shop):
    vocab = vocabulary([*string.printable, "SELECT", " city", " FROM", " users"])
    matcher = ts.compile(ts.grammars.sql(shop), vocab).matcher(max_tokens=5)
    for word in ["SELECT", " city", " FROM", " users"]:
        (token,) = [t for t in matcher.allowed_tokens() if vocab.token_bytes(t) == word.encode()]
        assert matcher.advance(token)
    assert matcher.is_complete


def test_a_query_is_a_part_of_other_constraints(shop):
    query = ts.grammars.sql(shop)
    fenced = "```sql\n" + query + "\n```"
    assert fenced.matches("```sql\nSELECT name FROM users;\n```")
    assert "users" in str(fenced.explain("```sql\nSELECT 1 FROM people\n```"))
    assert not (query + "s").matches("SELECT name FROM userss")
    assert query.repeat(2, 2, ";").matches("SELECT 1;SELECT id FROM users")
    vocab = crossing_vocabulary()
    assert_masks_agree(ts.compile(fenced, vocab), ["```sql\nSELECT id FROM users;\n```"], None)
    assert_masks_agree(ts.compile(query + ts.Text(), vocab), ["SELECT 1 FROM users a"], None)
    for text in [*walks(fenced, vocab, 40, 40), *fenced.examples(5)]:
        assert fault(shop, text.removeprefix("```sql\n").removesuffix("\n```")) is None


def test_a_query_is_a_field_of_json(shop):
    schema = {"properties": {"q": {"type": "string", "format": "sql"}}, "required": ["q"]}
    schema |= {"type": "object", "additionalProperties": False}
    constraint = ts.JsonSchema(schema, formats={"sql": ts.grammars.sql(shop)})
    assert constraint.matches(json.dumps({"q": 'SELECT "group"\nFROM orders'}))
    assert not constraint.matches(json.dumps({"q": "SELECT id FROM users, orders"}))
    for text in walks(constraint, crossing_vocabulary(), 20, 40):
        assert fault(shop, json.loads(text)["q"]) is None


@pytest.mark.parametrize("around", ["", "\n"])
def test_a_budget_in_json_counts_the_escapes_in_names(byte_vocab, around):
    with closing(generated({'"\x01\x02\n\\"': ["b"], "t": ["c"]})) as connection:
        query = ts.grammars.sql(connection)
    field = ts.JsonSchema(
        {"type": "string", "format": "f"},
        formats={"f": around + query + around if around else query},
    )
    index, start = ts.compile(field, byte_vocab), json.dumps(around + "SELECT ")[:-1]
    for spare in range(8, 48, 3):
        matcher = index.matcher(len(start) + spare)
        assert matcher.advance_text(start)
        assert all(matcher.fork().advance(token) for token in matcher.allowed_tokens()), spare
    assert matcher.advance(ord("b"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("SELECT email FROM users", 'No table in FROM has a column "email"'),
        ("SELECT 1 FROM users, orders WHERE id = 1", 'The column "id" is ambiguous'),
        ("SELECT 1 FROM users u WHERE u.total > 1", '"u" has no column "total"'),
        ("SELECT c.name FROM users;", 'Nothing in FROM is named "c"'),
        ("SELECT 1 FROM people", '"users"'),
    ],
)
def test_explanations_speak_of_scope(shop, text, said):
    assert said in str(ts.grammars.sql(shop).explain(text))


def test_examples_prepare(shop):
    constraint = ts.grammars.sql(shop, writes=True)
    examples = constraint.examples(300)
    assert len(set(filter(constraint.matches, examples))) == 300
    assert [text for text in examples if fault(shop, text)] == []


def test_a_pickle_needs_no_connection(shop):
    constraint = ts.grammars.sql(shop, aliases=["n"], writes=True)
    assert pickle.loads(pickle.dumps(constraint)) == constraint
    shop.execute("CREATE TABLE later (a)")
    assert ts.grammars.sql(shop, aliases=["n"], writes=True) != constraint
    assert not constraint.matches("SELECT a FROM later")
