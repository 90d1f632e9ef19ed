"""Text-to-SQL over three tables: the posterior's weight on queries that give the right rows."""

import json
import sqlite3
from collections import Counter
from functools import cache, partial
from pathlib import Path

import numpy as np

import tokensieve as ts

from .common import LARGE, SMALL, chat, grouped, interval, load, mean, steer_together, table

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
AT_ONCE = 20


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


def measure(name, numbers, seed):
    method, has_grammar, has_database = METHODS["bare" if name == BASELINE else name]
    grammar, runs = ts.grammars.sql(), ts.potentials.sqlite(database(), run=True, timeout=10)
    potentials = [runs] * has_database + [ts.potentials.valid(grammar)] * (name == "sample-rank")
    options = {"constraint": grammar if has_grammar else None, "potentials": potentials}
    results = steer_together(
        load(LARGE if name == BASELINE else SMALL),
        [
            (prompt(QUESTIONS[n]["question"]), options | {"method": method, "seed": 100 * seed + n})
            for n in numbers
        ],
    )
    for number, (posterior, cost) in zip(numbers, results, strict=True):
        expected = rows(QUESTIONS[number]["query"])
        outputs = [
            [round(share, 4), int(runs.complete(query) == 0 and rows(query) == expected)]
            for query, share in posterior.probs.items()
        ]
        best = next(iter(posterior.probs), None)
        yield {"question": number, "method": name, "best": best, "outputs": outputs, **cost}


def rows(query):
    return Counter(database().execute(query))


def jobs(is_full):
    for names in (METHODS, [BASELINE]):
        for seed in range(3 if is_full else 1):
            for first in range(0, len(QUESTIONS), AT_ONCE):
                for name in names:
                    numbers = range(first, min(first + AT_ONCE, len(QUESTIONS)))
                    yield f"{name} {first} {seed}", partial(measure, name, numbers, seed)


def score(run):
    return sum(share * is_right for share, is_right in run["outputs"])


def report(records):
    def accuracies(group):
        by_question = grouped(group, "question").values()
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
