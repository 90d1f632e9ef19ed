"""Seconds for the example queries in tokensieve and in LMQL, on the same model.

LMQL 0.7.3 needs an environment of its own, with transformers 4.46: name its Python with
`--lmql-python`. Each side runs in its own process, and warms up on an input that is not timed.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples" / "programs"
INPUTS = {
    "packing.lmql": ("trip", ["a picnic", "the beach", "a ski trip", "a wedding"]),
    "sentiment.lmql": (
        "review",
        [
            "Fine.",
            "We had a great stay, and the food was wonderful.",
            "The soup was cold and the waiter was rude.",
            "It is a hotel near the station.",
        ],
    ),
}


def ours(name):
    import tokensieve as ts
    from tokensieve import lmql

    model = ts.load(name)

    def run(source, variables):
        model.clear_cache()
        return lmql.run(source, model=model, **variables).text

    return run


def theirs(name, chunksize):
    import lmql

    model = lmql.model(f"local:{name}")
    options = {"chunksize": chunksize} if chunksize else {}
    return lambda source, variables: (
        lmql.run_sync(source, model=model, **options, **variables).prompt
    )


def measure(run):
    """For each query, the seconds and the text of each timed input."""
    records = {}
    for file, (variable, texts) in INPUTS.items():
        source, runs = (EXAMPLES / file).read_text(), []
        for text in texts:
            began = time.perf_counter()
            output = run(source, {variable: text})
            runs.append((time.perf_counter() - began, output))
            print(f"{runs[-1][0]:.2f} s: {output[-90:]!r}", file=sys.stderr, flush=True)
        records[file] = runs[1:]
    return records


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--lmql-python", default=sys.executable)
    parser.add_argument("--chunksize", type=int, help="how far LMQL generates ahead")
    parser.add_argument("--side", choices=["ours", "theirs"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        is_ours = arguments.side == "ours"
        run = ours(arguments.model) if is_ours else theirs(arguments.model, arguments.chunksize)
        print("\nRECORDS", json.dumps(measure(run)), flush=True)
        return

    sides = []
    for side, python in (("ours", sys.executable), ("theirs", arguments.lmql_python)):
        command = [python, __file__, *sys.argv[1:], "--side", side]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        sides.append(json.loads(output.partition("RECORDS ")[2].splitlines()[0]))
    rows = []
    for file in INPUTS:
        mine, other = (sum(seconds for seconds, _ in side[file]) for side in sides)
        same = [a[1] == b[1] for a, b in zip(sides[0][file], sides[1][file], strict=True)]
        times = f"{mine:.2f}", f"{other:.2f}", f"{other / mine:.1f}×"
        rows.append((file, *times, f"{sum(same)} of {len(same)}"))
    # This imports tokensieve, which LMQL's environment does not have.
    from report import print_table

    print_table(["torch"], ("Query", "Ours (s)", "LMQL (s)", "Ratio", "Same text"), rows)


if __name__ == "__main__":
    main()
