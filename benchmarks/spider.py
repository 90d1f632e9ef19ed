"""`ts.grammars.sql(connection)` on Spider's databases, with SQLite as the oracle.

    python benchmarks/spider.py tables.json dev.json [--walks 2000]

It needs the `bench` extra, and those two files of Spider (Yu et al., 2018). A step is one mask and
one advance, on Llama 3's vocabulary, in processor time. Each database has a new index.
"""

import argparse
import json
import random
import re
import sqlite3
from functools import cache
from pathlib import Path
from time import thread_time_ns

import numpy as np
from llama_models.llama3.tokenizer import Tokenizer
from report import print_table

import tokensieve as ts

WORDS = """select from where join left natural on using as not and or in is null by order group
    having limit union all intersect except case when then else end between like with values
    distinct exists desc over partition count max sum abs a b"""


def connect(schema):
    def quoted(name):
        return '"' + name.replace('"', '""') + '"'

    connection = sqlite3.connect(":memory:")
    for number, table in enumerate(schema["table_names_original"]):
        columns = [quoted(name) for at, name in schema["column_names_original"] if at == number]
        if not table.startswith("sqlite_"):
            connection.execute(f"CREATE TABLE {quoted(table)} ({', '.join(columns)})")
    return connection


def prepares(connection, query):
    try:
        connection.execute(f"EXPLAIN {query}")
    except sqlite3.Error:
        return False
    return True


def walk(index, rng, favoured):
    """Takes one of the `favoured` tokens nine times in ten, if it can, and otherwise any."""
    matcher, text = index.matcher(max_tokens=rng.randrange(8, 120)), b""
    while not matcher.is_finished:
        allowed = matcher.allowed_tokens()
        liked = allowed[favoured[allowed]] if favoured is not None else []
        choices = liked if len(liked) and rng.random() < 0.9 else allowed
        token = int(choices[rng.randrange(len(choices))])
        assert matcher.advance(token), (text, token)
        text += b"" if token in index.vocab.eos_token_ids else index.vocab.token_bytes(token)
    return text.decode()


def steps(index, tokens, max_tokens):
    """The nanoseconds of each step, if every token is in its mask."""
    matcher, mask, times = index.matcher(max_tokens=max_tokens), index.vocab.new_mask(), []
    for token in tokens:
        began = thread_time_ns()
        matcher.fill_mask(mask)
        is_taken = matcher.advance(token)
        times.append(thread_time_ns() - began)
        if not (is_taken and mask[0, token >> 5] >> (token & 31) & 1):
            return None
    return times if matcher.is_complete else None


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tables", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--walks", type=int, default=2000)
    arguments = parser.parse_args()
    schemas = {each["db_id"]: each for each in json.loads(arguments.tables.read_bytes())}
    database = cache(lambda name: connect(schemas[name]))
    encoding = Tokenizer.get_instance().model
    vocab = ts.Vocabulary.from_tokenizer(Tokenizer.get_instance())
    asked = {
        (each["db_id"], each["query"]): 0 for each in json.loads(arguments.queries.read_bytes())
    }
    valid = [(name, query) for name, query in asked if prepares(database(name), query)]

    def timed(label, budget):
        index = cache(lambda name: ts.compile(ts.grammars.sql(database(name)), vocab))
        encoded = [(name, encoding.encode(query)) for name, query in valid]
        runs = [steps(index(name), tokens, budget(len(tokens))) for name, tokens in encoded]
        times = np.concatenate([run for run in runs if run]) / 1000
        figures = [times.mean(), *np.percentile(times, [50, 99]), times.max()]
        return [label, f"{sum(map(bool, runs))} of {len(valid)}", *(f"{it:.0f}" for it in figures)]

    budgets = {"None": lambda _: None, "256 tokens": lambda _: 256, "20 spare": lambda n: n + 20}
    header = ["Budget", "Admitted", "Mean, µs", "Median", "99%", "Longest"]
    print_table([], header, (timed(*each) for each in budgets.items()))

    rng, names, faults = random.Random(0), sorted(schemas), []
    for place, name in enumerate(names):
        words = re.findall(r"\w+", f"{WORDS} {schemas[name]['column_names_original']}")
        words += [*schemas[name]["table_names_original"], *"()(),,.*=1"]
        favoured = np.zeros(vocab.size, bool)
        favoured[[token for word in words for token in encoding.encode(f" {word}")]] = True
        index = ts.compile(ts.grammars.sql(database(name), writes=place % 4 == 0), vocab)
        for number in range(place, arguments.walks, len(names)):
            text = walk(index, rng, favoured if number // len(names) % 2 else None)
            faults += [] if prepares(database(name), text) else [(name, text)]
    print(f"\n{arguments.walks - len(faults)} of {arguments.walks} walks prepare,", end=" ")
    print(f"over {len(names)} databases, in SQLite {sqlite3.sqlite_version}.", *faults, sep="\n")


if __name__ == "__main__":
    main()
