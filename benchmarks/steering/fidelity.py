"""How close each method comes to the exact posterior, on languages small enough to enumerate.

The enumeration finds every tokenization by comparing bytes, without the library's masks. The runs
then reuse the model's rows from it, so they cost rows but are not timed.
"""

import math
from functools import lru_cache, partial

import numpy as np

import tokensieve as ts

from .common import SMALL, chat, grouped, interval, load, mean, ratio, table

LANGUAGES = [
    ("Is the sky green? Answer briefly.", ["Yes.", "No.", "Not so.", "Never."]),
    ("Name a colour, and nothing else.", ["Red", "Blue", "Green", "Rose", "Black"]),
    ("Name a pet, and nothing else.", ["Cat", "Dog", "A cat", "A dog", "Fish"]),
    ("What is 7 times 8?", ["56", "54", "7 x 8", "56.", "78"]),
    ("Name a city, and nothing else.", ["Paris", "Rome", "New York", "Newark", "Oslo"]),
    ("Say hello.", ["Hello!", "Hi!", "Hey.", "Hello.", "Hi you"]),
    ("In which year did the Second World War end?", ["1945", "1944", "In 1945.", "1918"]),
    ("Rate the film Up from 1 to 5.", ["1/5", "3/5", "5/5", "4", "I say 5"]),
    ("Toss a coin.", ["Heads", "Tails", "Heads!", "Tails!", "It fell"]),
    ("Name a day of the week.", ["Monday", "Friday", "Sunday", "Mon.", "Today"]),
]
SIZES = [1, 4, 16, 64]
METHODS = ["local", "is", "smc"]


class Enumerated:
    """The model's rows after every way of beginning one of `texts`, and each text's probability."""

    def __init__(self, model, prompt, texts):
        self.vocab, self.start = model.vocab, ts.Seq(model.chat(prompt, True))
        ids = {}
        for token in filter(self.vocab.is_text, range(self.vocab.size)):
            ids.setdefault(self.vocab.token_bytes(token).decode(errors="replace"), []).append(token)

        written = {self.start: ""}
        for seq in (pending := [self.start]):
            rests = (text[len(written[seq]) :] for text in texts if text.startswith(written[seq]))
            for piece in sorted({rest[: end + 1] for rest in rests for end in range(len(rest))}):
                for child in map(seq.extend, ids.get(piece, [])):
                    written[child] = written[seq] + piece
                    pending.append(child)
        self.rows = dict(zip(pending, model.logprobs(pending), strict=True))

        self.mass, logprobs = dict.fromkeys(texts, 0.0), {self.start: 0.0}
        for seq in pending:
            if seq is not self.start:
                logprobs[seq] = logprobs[seq.parent] + float(self.rows[seq.parent][seq.token])
            if written[seq] in texts:
                ends = self.rows[seq][list(self.vocab.eos_token_ids)].astype(float)
                self.mass[written[seq]] += float(np.exp(logprobs[seq] + ends).sum())

    def logprobs(self, seqs):
        return np.array([self.rows[seq] for seq in seqs])


@lru_cache(maxsize=1)
def enumerated(language):
    request, texts = LANGUAGES[language]
    return Enumerated(load(SMALL), chat(request), texts)


def measure(language, method, size, repeats):
    model = enumerated(language)
    z, constraint = sum(model.mass.values()), ts.Choice(list(model.mass))
    runs = [
        ts.steer(model, model.start, constraint, method=method, particles=size, seed=seed)
        for seed in range(repeats)
    ]
    found = np.array([[run.probs.get(text, 0) for text in model.mass] for run in runs])
    exact = np.array(list(model.mass.values())) / z
    evidence = None if method == "local" else np.mean([math.exp(r.log_evidence) for r in runs]) / z
    yield {
        "setting": f"`{method}`, {size}",
        "one_run": np.abs(found - exact).sum(1).mean() / 2,
        "pooled": np.abs(found.mean(0) - exact).sum() / 2,
        "evidence": evidence,
        "kl": ts.kl_bound(runs, math.log(z)).value,
        "rows": np.mean([run.usage.rows for run in runs]),
    }


def jobs(is_full):
    repeats = 1000 if is_full else 50
    for language in range(len(LANGUAGES)):
        for method in METHODS:
            for size in SIZES:
                job = partial(measure, language, method, size, repeats)
                yield f"{language} {method} {size} {repeats}", job


def report(records):
    def cell(group, field):
        values = [record[field] for record in group]
        return "" if None in values else interval(values)

    groups = grouped(records, "setting")
    table(
        ["Method, particles", "TV of one run", "TV of the output", "Ẑ/Z", "KL bound", "Rows"],
        (
            [
                setting,
                *(cell(group, field) for field in ("one_run", "pooled", "evidence", "kl")),
                f"{mean(group, 'rows'):.0f}",
            ]
            for setting, group in groups.items()
        ),
    )
    pairs = list(zip(groups["`smc`, 64"], groups["`local`, 64"], strict=True))
    print(f"\nOn {len(pairs)} languages, `smc` over `local`, with 64 particles each:")
    for field, name in (("one_run", "one run"), ("pooled", "the output")):
        both = np.array([(ours[field], local[field]) for ours, local in pairs])
        halved = (both[:, 0] <= both[:, 1] / 2).sum()
        print(f"TV of {name}: {interval(both, ratio)}; at most a half on {halved}")
