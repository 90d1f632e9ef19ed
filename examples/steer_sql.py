"""Text-to-SQL: a grammar shapes the query, and SQLite itself says whether it runs."""

import sqlite3
from pathlib import Path

import tokensieve as ts

db = sqlite3.connect(":memory:")
db.executescript(Path(__file__).with_name("shop.sql").read_text())
tables = "\n".join(sql for (sql,) in db.execute("SELECT sql FROM sqlite_master"))

chat = [
    {"role": "system", "content": f"Answer with one SQLite query.\n{tables}"},
    {"role": "user", "content": "How many customers are there?"},
    {"role": "assistant", "content": "SELECT COUNT(*) FROM customers;"},
    {"role": "user", "content": "What is the highest price of a product?"},
]
posterior = ts.steer(
    ts.load("HuggingFaceTB/SmolLM2-135M-Instruct"),
    chat,
    ts.grammars.sql(),
    potentials=[ts.potentials.sqlite(db, run=True)],
    max_tokens=32,
    seed=0,
)
for query, share in posterior.probs.items():
    print(f"{share:.2f}  {query}")
print(db.execute(posterior.best).fetchall())
