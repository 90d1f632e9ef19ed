"""Text-to-SQL over three tables: the posterior's weight on queries that give the right rows."""

import json
import sqlite3
from collections import Counter
from functools import cache, partial
from pathlib import Path

import numpy as np

import tokensieve as ts

from .common import LARGE, SMALL, chat, grouped, interval, load, mean, table, timed

SHOP = Path(__file__).parents[2] / "examples" / "shop.sql"
LINES = Path(__file__).with_name("questions.jsonl").read_text().splitlines()
QUESTIONS = list(map(json.loads, LINES))

INSTRUCTION = """Answer each question with one SQLite query. The tables are:
customers(id, name, city, age)
products(id, name, category, price, stock)
orders(id, customer_id, product_id, quantity, year)"""
SHOTS = {
    "How many customers are there?": "SELECT COUNT(*) FROM customers;",
    "What is the stock of the mug?": "SELECT stock FROM products WHERE name = 'mug';",
    "What is the id of the smallest order?": "SELECT id FROM orders ORDER BY quantity LIMIT 1;",
}

# Each has a method, and says whether it uses the grammar and the database.
METHODS = {
    "bare": ("rerank", False, False),
    "sample-rank": ("rerank", False, True),
    "local": ("local", True, False),
    "is": ("is", True, False),
    "smc": ("smc", True, False),
    "rerank + sqlite": ("rerank", True, True),
    "is + sqlite": ("is", True, True),
    "smc + sqlite": ("smc", True, True),
}
BASELINE = "bare, 360M"


@cache
def database():
    connection = sqlite3.connect(":memory:")
    connection.executescript(SHOP.read_text())
    return connection


def prompt(question):
    messages = [{"role": "system", "content": INSTRUCTION}]
    for asked, answer in SHOTS.items():
        messages += [*chat(asked), {"role": "assistant", "content": answer}]
    return messages + chat(question)


def measure(number, name, seed):
    method, has_grammar, has_database = METHODS["bare" if name == BASELINE else name]
    grammar, runs = ts.grammars.sql(), ts.potentials.sqlite(database(), run=True)
    potentials = [runs] * has_database + [ts.potentials.valid(grammar)] * (name == "sample-rank")
    posterior, cost = timed(
        load(LARGE if name == BASELINE else SMALL),
        prompt(QUESTIONS[number]["question"]),
        grammar if has_grammar else None,
        potentials=potentials,
        method=method,
        seed=[seed, number],
    )

    def is_right(query):
        queries = query, QUESTIONS[number]["query"]
        if runs.complete(query) < 0:
            return False
        found, expected = (Counter(database().execute(each)) for each in queries)
        return found == expected

    outputs = [[round(share, 4), int(is_right(text))] for text, share in posterior.probs.items()]
    return {"question": number, "method": name, "outputs": outputs, **cost}


def jobs(is_full):
    for names in (METHODS, [BASELINE]):
        for seed in range(3 if is_full else 1):
            for number in range(len(QUESTIONS)):
                for name in names:
                    yield f"{number} {name} {seed}", partial(measure, number, name, seed)


def report(records):
    def accuracies(group):
        by_question = grouped(group, "question").values()
        score = lambda run: sum(share * right for share, right in run["outputs"])  # noqa: E731
        return np.array([np.mean(list(map(score, runs))) for runs in by_question])

    def correlation(group):
        """Of an output's probability with its being right, resampled by question."""
        by_question = grouped(group, "question").values()
        outputs = [[output for run in runs for output in run["outputs"]] for runs in by_question]

        def pearson(chosen):
            return np.corrcoef(np.transpose([o for n in chosen for o in outputs[n]]))[0, 1]

        return interval(range(len(outputs)), pearson)

    groups = grouped(records, "method")
    local = accuracies(groups["local"])
    table(
        ["Method", "Accuracy", "Minus `local`", "No output", "Correlation", "Rows", "Seconds"],
        (
            [
                name,
                interval(accuracies(group)),
                "" if name == "local" else interval(accuracies(group) - local),
                f"{np.mean([not run['outputs'] for run in group]):.0%}",
                correlation(group),
                f"{mean(group, 'rows'):.0f}",
                f"{mean(group, 'seconds'):.1f}",
            ]
            for name, group in groups.items()
        ),
    )
