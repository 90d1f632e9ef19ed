"""Evaluates steering on SmolLM2-135M-Instruct, and text-to-SQL on the 360M model.

    python -m benchmarks.steering [TASK ...] [--profile quick|full] [--save DIR [--seconds S]]

Each job's outcome is a line in DIR/TASK.jsonl, so an evaluation that stopped goes on from there,
and `--seconds 0` only prints the tables of what is saved. Intervals are 95% bootstrap intervals.
Seconds are processor time. The prompts, questions and reference queries are model-written and
model-labelled.
"""

import argparse
import json
import math
import tempfile
from pathlib import Path
from time import monotonic

from . import backreferences, fidelity, sql, tight

TASKS = {"fidelity": fidelity, "sql": sql, "backreferences": backreferences, "tight": tight}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"any of {', '.join(TASKS)}")
    parser.add_argument("--profile", choices=["quick", "full"], default="quick")
    parser.add_argument("--save", type=Path, metavar="DIR", help="where outcomes are kept")
    parser.add_argument("--seconds", type=float, default=math.inf, help="begin no job after this")
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - set(TASKS):
        parser.error(f"there is no task {unknown.pop()}")

    deadline = monotonic() + arguments.seconds
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.save or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.tasks or TASKS:
            jobs = dict(TASKS[name].jobs(arguments.profile == "full"))
            done = outcomes(jobs, folder / f"{name}.jsonl", deadline)
            print(f"\n## {name}: {len(done)} of {len(jobs)} jobs\n")
            if len(done) == len(jobs):
                TASKS[name].report([record for job in done for record in job["records"]])


def outcomes(jobs, path, deadline):
    """The saved outcomes of `jobs`, and as many of the others as there is time for."""
    path.touch()
    # A line without its end was cut off.
    lines = path.read_text().split("\n")[:-1]
    path.write_text("".join(line + "\n" for line in lines))
    saved = {record["job"]: record for record in map(json.loads, lines)}
    for key, job in jobs.items():
        if key not in saved and monotonic() < deadline:
            saved[key] = {"job": key, "records": list(job())}
            with path.open("a") as file:
                print(json.dumps(saved[key], separators=(",", ":")), file=file)
    return [saved[key] for key in jobs if key in saved]


if __name__ == "__main__":
    main()
