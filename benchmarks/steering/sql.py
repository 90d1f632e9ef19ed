"""Text-to-SQL over three tables: the posterior's weight on queries that give the right rows."""

import json
import sqlite3
from collections import Counter
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

import tokensieve as ts

from .common import LARGE, chat, grouped, interval, load, mean, steer_together, table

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

# Each has a method, a grammar, and says whether SQLite runs the query as a potential. The methods
# of a group run together, and share the rows that they have in common.
GROUPS = {
    "syntax": {
        "free": ("rerank", None, False),
        "sample-rank": ("rerank", None, True),
        "local, syntax": ("local", "syntax", False),
        "smc, syntax": ("smc", "syntax", True),
    },
    "database": {
        "local, database": ("local", "database", False),
        "smc, database": ("smc", "database", True),
        "local, no aliases": ("local", "no aliases", False),
        "smc, no aliases": ("smc", "no aliases", True),
    },
}
METHODS = GROUPS["syntax"] | GROUPS["database"]
# An output is a query, its weight, whether it runs and whether it is right.
RUNS, RIGHT = 2, 3


@cache
def database():
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.executescript(SHOP.read_text())
    return connection


def prompt(question):
    messages = [{"role": "system", "content": INSTRUCTION}]
    for asked, answer in SHOTS.items():
        messages += [*chat(asked), {"role": "assistant", "content": answer}]
    return messages + chat(question)


@cache
def executes():
    return ts.potentials.sqlite(database(), run=True, timeout=10)


@cache
def grammar(kind):
    if kind in (None, "syntax"):
        return kind and ts.grammars.sql()
    return ts.grammars.sql(database(), aliases=[] if kind == "no aliases" else None)


def options(name, seed):
    method, kind, runs = METHODS[name]
    potentials = [executes()] * runs
    return {"constraint": grammar(kind), "potentials": potentials, "method": method, "seed": seed}


def steer(cases):
    """Runs each question and method in `cases`. The methods get the same random numbers."""
    runs = [(prompt(QUESTIONS[n]["question"]), options(name, n)) for n, name in cases]
    return steer_together(load(LARGE), runs)


def measure(numbers, names):
    cases = list(product(numbers, names))
    for (number, name), (posterior, cost) in zip(cases, steer(cases), strict=True):
        expected = rows(QUESTIONS[number]["query"])
        outputs = [
            [query, round(share, 4), int(runs), int(runs and rows(query) == expected)]
            for query, share in posterior.probs.items()
            for runs in [executes().complete(query) == 0]
        ]
        yield {"question": number, "method": name, "outputs": outputs, "rows": cost["rows"]}


def rows(query):
    return Counter(database().execute(query))


def jobs(is_full):
    """The questions grow harder, so the quick profile takes every fifth."""
    parts = [range(first, len(QUESTIONS), 5) for first in range(5 if is_full else 1)]
    for group, numbers in product(GROUPS, parts):
        yield f"{group} {numbers[0]}", partial(measure, numbers, list(GROUPS[group]))


def weight(run, column):
    return sum(output[1] * output[column] for output in run["outputs"])


def report(records):
    def by_question(group, score):
        runs = sorted(grouped(group, "question").items())
        return np.array([np.mean(list(map(score, each))) for _, each in runs])

    def is_best_right(run):
        return bool(run["outputs"]) and run["outputs"][0][RIGHT]

    groups, right = grouped(records, "method"), partial(weight, column=RIGHT)
    free = by_question(groups["free"], right)
    table(
        ["Method", "Accuracy", "Minus free", "Best is right", "Runs", "No output", "Rows"],
        (
            [
                name,
                interval(by_question(group, right)),
                "" if name == "free" else interval(by_question(group, right) - free),
                interval(by_question(group, is_best_right)),
                f"{np.mean([weight(run, RUNS) for run in group]):.0%}",
                f"{np.mean([not run['outputs'] for run in group]):.0%}",
                f"{mean(group, 'rows'):.0f}",
            ]
            for name, group in groups.items()
        ),
    )
