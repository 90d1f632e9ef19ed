"""Text-to-SQL over three tables: the posterior's weight on queries that give the right rows."""

import json
import sqlite3
from collections import Counter
from functools import cache, partial
from itertools import product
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
# Unweighted samples all have the same expected score, so fewer only widen the interval.
BASELINE, BASELINE_SAMPLES = "bare, 360M", 2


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


def options(name, seed):
    method, has_grammar, has_database = METHODS["bare" if name == BASELINE else name]
    grammar = ts.grammars.sql()
    potentials = [executes()] * has_database + [ts.potentials.valid(grammar)] * (
        name == "sample-rank"
    )
    constraint = grammar if has_grammar else None
    chosen = {"constraint": constraint, "potentials": potentials, "method": method, "seed": seed}
    return chosen | ({"particles": BASELINE_SAMPLES} if name == BASELINE else {})


def steer(cases, seed):
    """Runs each question and method in `cases`. The methods get the same random numbers."""
    runs = [(prompt(QUESTIONS[n]["question"]), options(name, 100 * seed + n)) for n, name in cases]
    return steer_together(load(LARGE if cases[0][1] == BASELINE else SMALL), runs)


def measure(numbers, names, seed):
    cases = list(product(numbers, names))
    for (number, name), (posterior, cost) in zip(cases, steer(cases, seed), strict=True):
        expected = rows(QUESTIONS[number]["query"])
        outputs = [
            [round(share, 4), int(executes().complete(query) == 0 and rows(query) == expected)]
            for query, share in posterior.probs.items()
        ]
        best = next(iter(posterior.probs), None)
        yield {
            "question": number,
            "method": name,
            "best": best,
            "outputs": outputs,
            "rows": cost["rows"],
        }


def time_alone(number, name):
    """Methods that run together share rows, so they are timed apart."""
    ((_, cost),) = steer([(number, name)], 0)
    yield {"method": name, "seconds": cost["seconds"]}


def rows(query):
    return Counter(database().execute(query))


def jobs(is_full):
    """The questions grow harder, so the quick profile takes every other group of four."""
    step, seeds = (4, range(3)) if is_full else (8, [0])
    groups = [range(first, first + 4) for first in range(0, len(QUESTIONS), step)]
    timed = [group[0] for group in groups] if is_full else [16]
    for seed, group in product(seeds, groups):
        yield f"smc + sqlite {group[0]} {seed}", partial(measure, group, list(METHODS), seed)
    for number, name in product(timed, METHODS):
        yield f"alone {name} {number}", partial(time_alone, number, name)
    for seed in seeds:
        numbers = [number for group in groups for number in group]
        yield f"{BASELINE} {len(numbers)} {seed}", partial(measure, numbers, [BASELINE], seed)
    for number in timed:
        yield f"alone {BASELINE} {number}", partial(time_alone, number, BASELINE)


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
            # There is none where every output is wrong.
            with np.errstate(invalid="ignore"):
                return np.corrcoef(np.transpose([o for n in chosen for o in outputs[n]]))[0, 1]

        return interval(range(len(outputs)), pearson)

    groups = grouped((record for record in records if "outputs" in record), "method")
    timed = grouped((record for record in records if "seconds" in record), "method")
    local = accuracies(groups["local"])
    table(
        ["Method", "Accuracy", "Minus `local`", "No output", "Correlation", "Rows", "Seconds"],
        (
            [
                name,
                interval(accuracies(group)),
                "" if name == "local" else interval(accuracies(group) - local),
                f"{np.mean([not run['outputs'] for run in group]):.0%}",
                "" if name == BASELINE else correlation(group),
                f"{mean(group, 'rows'):.0f}",
                f"{mean(timed[name], 'seconds'):.1f}" if name in timed else "",
            ]
            for name, group in groups.items()
        ),
    )
