"""What a job costs beside its model, as the number of rows grows.

    python benchmarks/jobs.py [--rows N ...] [--input csv] [--output csv]

Each job is a new process that runs `tokensieve generate` with a `TableModel`, from a file of
distinct rows to a file of records. Its processor time and peak resident memory are reported; that
needs Linux. The exit status is 1 if the output lacks a row.
"""

import argparse
import csv
import json
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from report import print_table

import tokensieve as ts
from tokensieve._cli import generate, main

SCHEMA = {"type": "object", "properties": {"paid": {"type": "boolean"}}, "required": ["paid"]}
TOKENS = ['{"paid":', "true", "false", "}", *map(chr, range(32, 127))]
WEIGHTS = [1000, 700, 300, 1000, *[0] * 95, 1000]


def write_input(path, count):
    rows = ({"id": n, "text": f"Receipt {n}, of {n * 7919 % 10_000} cents"} for n in range(count))
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, ["id", "text"])
            writer.writeheader()
            writer.writerows(rows)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def job(arguments):
    generate.load_model = lambda name: ts.TableModel(TOKENS, lambda text: WEIGHTS)
    status = main(["generate", *map(str, arguments)])
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return status, time.process_time(), peak / 1e6


def count_rows(path):
    if path.suffix == ".parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_metadata(path).num_rows
    with path.open() as file:
        return sum(1 for _ in file) - (path.suffix == ".csv")


def measure(count, source, target):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_input(prompts := folder / f"in.{source}", count)
        (schema := folder / "schema.json").write_text(json.dumps(SCHEMA))
        output = folder / f"out.{target}"
        files = "--prompts", prompts, "--schema", schema, "--output", output
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            status, seconds, peak = pool.submit(job, [*files, "--template", "{text}"]).result()
        if status or count_rows(output) != count:
            sys.exit(f"the job of {count} rows is incomplete")
    return [f"{count:,}", f"{seconds:.1f}", f"{seconds / count * 1e3:.2f}", f"{peak:.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--input", choices=["csv", "jsonl"], default="csv")
    parser.add_argument("--output", choices=["csv", "jsonl", "parquet"], default="csv")
    given = parser.parse_args()
    rows = [measure(count, given.input, given.output) for count in given.rows]
    print_table(["numpy"], ["Rows", "Processor time, s", "For a row, ms", "Peak memory, MB"], rows)
