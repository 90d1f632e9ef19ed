"""A job that is stopped in any way loses nothing, and never writes over what is not its own."""

import csv
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pyarrow.parquet
import pytest
from support import jobs

OPTIONS = {
    "--prompts": "in.csv",
    "--template": "{text}>",
    "--regex": "[a-z][a-z]{0,3}[.,]",
    "--temperature": "1",
    "--seed": "5",
}


def job(output, **changes):
    changes = {f"--{name.replace('_', '-')}": str(value) for name, value in changes.items()}
    return [
        part for option in (OPTIONS | {"--output": output} | changes).items() for part in option
    ]


def write_input(count):
    rows = "".join(f'{n},"Row\n{n}"\n' for n in range(count))
    Path("in.csv").write_text(f"id,text\n{rows}")


def start(kind, count, arguments):
    command = [sys.executable, jobs.__file__, kind, str(count), *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def suffer(kind, count, arguments):
    with start(kind, count, arguments) as process:
        return process.communicate()[1], process.returncode


def rows_begun(run):
    return {text.partition(">")[0] for text in run.asked}


def ids(name):
    if name.endswith(".parquet"):
        return pyarrow.parquet.read_table(name)["id"].to_pylist()
    with open(name, newline="") as file:
        rows = csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file)
        return [row["id"] for row in rows]


@pytest.mark.parametrize(
    ("suffix", "blows"),
    [
        (".csv", [("SIGKILL", 0.01), ("SIGKILL", 0.3), ("SIGINT", 0.2), ("SIGKILL", 0.3)]),
        (".jsonl", [("SIGKILL", 0.5), ("SIGKILL", 0.3)]),
        (".parquet", [("SIGKILL", 0.8)]),
    ],
    ids=["csv", "jsonl", "parquet"],
)
def test_a_job_that_is_killed_again_and_again_ends_as_one_whole_run_does(run, suffix, blows):
    write_input(200)
    whole, name = f"whole{suffix}", f"out{suffix}"
    assert run(*job(whole))[0] == 0
    calls = len(run.asked)
    for kind, share in blows:
        _, status = suffer(kind, round(share * calls), job(name, batch_size=7))
        assert status == (130 if kind == "SIGINT" else -signal.SIGKILL)
    if suffix != ".parquet":
        assert 100 < len(ids(name)) < 200

    assert run(*job(name))[0] == 0
    assert 0 < len(rows_begun(run)) < 70
    assert ids(name) == list(map(str, range(200)))
    assert Path(name).read_bytes() == Path(whole).read_bytes()
    assert (run(*job(name))[0], run.asked) == (0, [])
    assert Path(name).read_bytes() == Path(whole).read_bytes()
    assert {path.name for path in Path().glob("out*")} == {name, f"{name}.progress"}


@pytest.mark.parametrize("room", [0, 5000, 150_000])
def test_a_full_disk_stops_the_job_and_loses_nothing(run, room):
    write_input(60)
    run(*job("whole.csv"))
    err, status = suffer("full", room, job("out.csv"))
    assert (status, "cannot write out.csv" in err, "Traceback" in err) == (2, True, False)
    assert run(*job("out.csv"))[0] == 0
    assert (len(rows_begun(run)) < 60) == (room > 100_000)
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_an_output_that_is_cut_anywhere_is_completed_without_the_model(run, name):
    write_input(3)
    run(*job(name))
    whole = Path(name).read_bytes()
    second = whole.index(b"\n", whole.index(b"complete")) + 1
    for torn in [*(whole[:size] for size in range(0, len(whole), 23)), whole[:second] + b"\0\0"]:
        Path(name).write_bytes(torn)
        assert (run(*job(name))[0], run.asked, Path(name).read_bytes()) == (0, [], whole)


def test_a_second_run_at_once_is_turned_away(run):
    write_input(40)
    run(*job("whole.csv"))
    with start("SIGSTOP", 100, job("out.csv")) as first:
        try:
            assert first.stdout.readline() == "stopping\n"
            status, _, err = run(*job("out.csv"))
        finally:
            first.send_signal(signal.SIGCONT)
        first.communicate()
    assert (status, "another run" in err, first.returncode) == (2, True, 0)
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


@pytest.mark.parametrize(
    ("changes", "what"),
    [
        ({"model": "other"}, "model"),
        ({"regex": "[a-z]"}, "constraint"),
        ({"prompts": "other.csv"}, "input"),
        ({"template": "{id}>"}, "--template"),
        ({"system": "Be brief."}, "--system"),
        ({"seed": 6}, "--seed"),
        ({"temperature": 0.5}, "--temperature"),
        ({"max_tokens": 9}, "--max-tokens"),
    ],
)
def test_results_of_another_job_are_not_mixed_in(run, changes, what):
    write_input(3)
    Path("other.csv").write_text(Path("in.csv").read_text().replace("\n2", "\n9"))
    run(*job("out.csv"))
    before = Path("out.csv").read_bytes()
    status, _, err = run(*job("out.csv", **changes))
    assert (status, run.asked, Path("out.csv").read_bytes()) == (2, [], before)
    assert f"another {what}," in err

    Path("out.csv").unlink()
    assert (run(*job("out.csv", **changes))[0], len(rows_begun(run))) == (0, 3)


def test_a_mended_row_does_not_keep_its_old_error(run):
    Path("in.csv").write_text("id,text\n1,a,stray\n2,b\n")
    run(*job("out.csv"))
    Path("in.csv").write_text("id,text\n1,a\n2,b\n")
    assert "another input" in run(*job("out.csv"))[2]
    Path("out.csv").unlink()
    assert (run(*job("out.csv"))[0], rows_begun(run)) == (0, {"a", "b"})


def test_what_does_not_change_the_results_may_change(run):
    write_input(3)
    run(*job("whole.csv", review_below=0))
    run(*job("out.csv", review_below=1))
    Path("again.csv").write_text(Path("in.csv").read_text().replace(",", ";") + "\n")
    status, _, _ = run(*job("out.csv", prompts="again.csv", batch_size=1, review_below=0))
    assert (status, run.asked) == (0, [])
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data + b"my note",
        lambda data: data.replace(b"complete", b"accepted", 1) + b"\n",
        lambda data: data[:-3] + b"x" + data[-2:],
        lambda data: b"mine",
    ],
    ids=["added", "changed", "last", "replaced"],
)
def test_an_output_that_was_edited_is_left_alone(run, name, edit):
    write_input(3)
    run(*job(name))
    whole = Path(name).read_bytes()
    Path(name).write_bytes(edit(whole))
    status, _, err = run(*job(name))
    assert (status, "has been changed" in err, Path(name).read_bytes()) == (2, True, edit(whole))
    Path(name).rename("edited")
    assert (run(*job(name))[0], run.asked, Path(name).read_bytes()) == (0, [], whole)


def test_files_that_are_not_the_jobs_are_left_alone(run):
    write_input(1)
    Path("a.csv").write_text("mine")
    Path("b.csv.progress").write_text("mine")
    with closing(sqlite3.connect("c.csv.progress")) as database:
        database.execute("CREATE TABLE mine (a)")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert [run(*job(f"{name}.csv"))[0] for name in "abc"] == [2, 2, 2]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_progress_from_a_newer_release_is_refused(run):
    write_input(1)
    run(*job("out.csv"))
    with closing(sqlite3.connect("out.csv.progress")) as database:
        database.execute("PRAGMA user_version = 99")
    status, _, err = run(*job("out.csv"))
    assert (status, "version 99, from a newer release" in err) == (2, True)


def test_a_job_that_was_begun_in_version_1_goes_on(run):
    """Never write these samples again: they stand for the files that users have."""
    shutil.copytree(Path(__file__).with_name("v1"), ".", dirs_exist_ok=True)
    begun = Path("out.csv").read_bytes()
    options = "--prompts in.csv --template {text}> --schema schema.json --output out.csv"
    assert run(*options.split(), "--batch-size", 1)[0] == 0
    assert rows_begun(run) == {"Row 2"}
    assert Path("out.csv").read_bytes().startswith(begun)
    assert ids("out.csv") == ["0", "1", "2"]


@pytest.mark.parametrize("name", ["describe", "heal", "revise"])
def test_a_job_keeps_its_switches(run, name):
    Path("in.txt").write_text("One\nTwo\n")
    job = ("--prompts", "in.txt", "--regex", "[a-z]{2}", "--output", "out.csv")
    assert run(*job, f"--no-{name}")[0] == 0
    assert run(*job)[0] == 0
    status, _, err = run(*job, f"--{name}")
    assert (status, f"begun with another --{name}," in err) == (2, True)
