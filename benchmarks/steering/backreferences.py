"""Patterns that no automaton can hold, enforced by `check` with the `regex` package."""

from functools import cache, partial

import numpy as np
import regex

import tokensieve as ts

from .common import SMALL, chat, grouped, interval, load, mean, ratio, steer_together, table

PATTERNS = [
    ("Write one HTML element with a few words in it.", r"<(\w+)>[\w ,.!]{1,30}</\1>"),
    ("Say one word twice.", r"(\w{2,10}),? \1[.!]?"),
    ("Write a short quotation in quotation marks.", r"([\"'])[\w ,.!?]{1,40}\1"),
    ("Write a date in numbers.", r"\d{2,4}([-/.])\d{1,2}\1\d{2,4}"),
    ("Write a number that is a palindrome.", r"(\d)(\d)\d?\2\1"),
    ("Show that addition commutes, in one equation.", r"(\w{1,3}) \+ (\w{1,3}) = \2 \+ \1"),
]
METHODS = ["bare", "sample-rank", "local", "is", "smc"]


compiled = cache(partial(regex.compile, flags=regex.ASCII))


def matches(pattern, text, done=True):
    if done:
        return bool(compiled(pattern).fullmatch(text))
    return None if compiled(pattern).fullmatch(text, partial=True) else False


def options(method, pattern):
    test = partial(matches, pattern)
    if method in ("bare", "sample-rank"):
        return {"method": "rerank", "potentials": [] if method == "bare" else [test]}
    return {"method": method, "potentials": [ts.check(test)]}


def measure(method, seed):
    model = load(SMALL)
    runs = [(chat(ask), options(method, pattern) | {"seed": seed}) for ask, pattern in PATTERNS]
    for (_, pattern), (posterior, cost) in zip(PATTERNS, steer_together(model, runs), strict=True):
        yield {
            "pattern": pattern,
            "method": method,
            "valid": sum(p for text, p in posterior.probs.items() if matches(pattern, text)),
            "best": next(iter(posterior.probs), None),
            "checks": posterior.usage.check_calls,
            "tokens": posterior.usage.output_tokens,
            "vocabulary": model.vocab.size,
            **cost,
        }


def jobs(is_full):
    for seed in range(3 if is_full else 1):
        for method in METHODS:
            yield f"{method} {seed}", partial(measure, method, seed)


def report(records):
    def row(method, group):
        patterns = grouped(group, "pattern").values()
        counts = np.array([(mean(runs, "checks"), mean(runs, "tokens")) for runs in patterns])
        size, checks = group[0]["vocabulary"], ["", "", ""]
        if counts[:, 0].any():
            worst = (counts[:, 0] / counts[:, 1]).max()
            fewer = interval(counts, lambda pairs: size / ratio(pairs), 0)
            checks = [interval(counts, ratio, 0), f"{worst:.0f}", fewer]
        valid = interval([mean(runs, "valid") for runs in patterns])
        return [
            method,
            valid,
            *checks,
            f"{mean(group, 'rows'):.0f}",
            f"{mean(group, 'seconds'):.1f}",
        ]

    header = ["Method", "Valid", "Checks a token", "On the worst pattern", "Vocabulary ÷ checks"]
    rows = (row(*item) for item in grouped(records, "method").items())
    table([*header, "Rows", "Seconds"], rows)
