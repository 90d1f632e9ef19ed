"""Times the first request with each of MaskBench's schemas, beside the peers, and draws the chart.

    python benchmarks/maskbench.py FOLDER [--sample N] [--repeat N] [--slack N] [--chart SVG]

FOLDER is `maskbench/data` of github.com/guidance-ai/jsonschemabench. Each schema is compiled, and
followed along its first valid instance on Llama 3's vocabulary. A step is one mask and one advance.
Each run of an engine is a new process with one thread, and each step counts at its quickest run.
The figures cover the schemas that every engine follows to the end, and each is that of the engine's
best mode for it. It needs the `bench` and `plot` extras.
"""

import argparse
import json
import multiprocessing
import os
import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter_ns

import numpy as np
from engines import ENGINES
from report import print_table

CHARTED = ("Median compile", "Mean step", "p99 step", "p99.9 step", "Whole first request")
OURS, THEIRS = "#0b6e4f", "#8d99ae"


def read_cases(folder, sample):
    """Schemas with their first valid instances, as text."""
    paths = sorted(folder.glob("*.json"))
    random.Random(0).shuffle(paths)
    cases = []
    for path in paths:
        case = json.loads(path.read_bytes())
        valid = [test["data"] for test in case.get("tests", []) if test["valid"]]
        if valid:
            cases.append((json.dumps(case["schema"]), json.dumps(valid[0], ensure_ascii=False)))
        if len(cases) == sample:
            break
    return cases


def run(engine, cases, slack):
    """For each case, the microseconds of its compile and of each step, or None if it is refused."""
    from llama_models.llama3.tokenizer import Tokenizer

    encoding = Tokenizer.get_instance().model
    mask = np.zeros(encoding.n_vocab // 32, dtype=np.int32)
    start, bits = engine(encoding, mask), memoryview(mask).cast("B")

    def follow(schema, tokens):
        marks = [perf_counter_ns()]
        try:
            fill, advance = start(schema, None if slack is None else len(tokens) + 1 + slack)
        except ValueError:
            return None
        for token in tokens:
            marks.append(perf_counter_ns())
            fill()
            if not bits[token >> 3] >> (token & 7) & 1:
                return None
            advance(token)
        return np.diff([*marks, perf_counter_ns()]) / 1e3

    return [follow(schema, encoding.encode_ordinary(text)) for schema, text in cases]


def measure(modes, cases, repeat, slack):
    """For each mode, what `run` gives with each time at its least. The modes take turns."""
    os.environ["RAYON_NUM_THREADS"] = "1"
    runs = {mode: [] for mode in modes}
    for mode in modes * repeat:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            runs[mode].append(process.submit(run, mode, cases, slack).result())
    return {
        mode: [
            None if any(it is None for it in times) else np.min(times, axis=0)
            for times in zip(*each, strict=True)
        ]
        for mode, each in runs.items()
    }


def figures(requests):
    steps = np.concatenate([times[1:] for times in requests])
    return {
        "Median compile": np.median([times[0] for times in requests]),
        "Mean step": steps.mean(),
        "Median step": np.median(steps),
        "p99 step": np.percentile(steps, 99),
        "p99.9 step": np.percentile(steps, 99.9),
        "Slowest step": steps.max(),
        "Whole first request": np.mean([times.sum() for times in requests]),
    }


def rounded(number):
    return f"{number:,.0f}" if number >= 20 else f"{number:.{1 if number >= 0.1 else 2}f}"


def draw(table, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "speed", "font.size": 9})
    figure, panels = plt.subplots(ncols=len(CHARTED), figsize=(10, 1.7), sharey=True)
    for panel, name in zip(panels, CHARTED, strict=True):
        times = table[name]
        bars = panel.barh(list(ENGINES), times, color=[OURS] + [THEIRS] * (len(times) - 1))
        panel.bar_label(bars, list(map(rounded, times)), padding=3)
        panel.set(title=name, xlim=(0, 1.5 * max(times)), xticks=[])
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        panel.tick_params(left=False)
    panels[0].invert_yaxis()
    figure.supxlabel("Microseconds on MaskBench's JSON schemas; shorter is better", size=9)
    figure.tight_layout()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=500, help="how many schemas")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--slack", type=int, help="give tokensieve a budget with so many to spare")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()

    cases = read_cases(options.folder, options.sample)
    if not cases:
        parser.error(f"{options.folder} has no JSON file with a schema and a valid test")
    modes = [mode for modes in ENGINES.values() for mode in modes]
    times = measure(modes, cases, options.repeat, options.slack)
    common = [i for i in range(len(cases)) if all(it[i] is not None for it in times.values())]
    found = {mode: figures([each[i] for i in common]) for mode, each in times.items()}
    table = {
        name: [min(found[mode][name] for mode in modes) for modes in ENGINES.values()]
        for name in found[modes[0]]
    }
    rows = [
        [name, *map(rounded, [*row, *(theirs / row[0] for theirs in row[1:])])]
        for name, row in table.items()
    ]
    dropped = (
        min(np.mean([it is None for it in times[mode]]) for mode in modes)
        for modes in ENGINES.values()
    )
    ratios = [f"{peer} ÷ ours" for peer in list(ENGINES)[1:]]
    rows.append(["Instances not followed", *(f"{it:.1%}" for it in dropped), *[""] * len(ratios)])
    print(f"{len(common)} of {len(cases)} schemas")
    print_table(["llguidance", "glrmask"], ["µs", *ENGINES, *ratios], rows)
    if options.chart:
        draw(table, options.chart)


if __name__ == "__main__":
    main()
