"""The guide to jobs, with a real model and with a mock of a server."""

import csv
import json
import shlex
import sys
import threading
from pathlib import Path

import pytest
from remote.remote_support import mock_server, refusal
from support.jobs import GUIDE, guide, save_guide_files

from tokensieve._cli import main

ADDRESS = "http://localhost:8000/v1"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    save_guide_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("shop", None)


def command(output, address=ADDRESS):
    [text] = [block for block in guide("sh") if f"--output {output}" in block]
    return shlex.split(text.replace("\\\n", "").replace(ADDRESS, address))[1:]


def read(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def test_receipts_become_records_and_the_doubtful_one_is_marked(capsys):
    assert main(command("records.csv")) == 0
    rows = read("records.csv")
    assert [[row[key] for key in ("shop", "date", "total", "review")] for row in rows[:2]] == [
        ["Corner Bakery", "2025-03-14", "7.8", ""],
        ["Hill Hardware", "2025-04-02", "31.25", ""],
    ]
    assert "date" in rows[2]["review"]
    assert capsys.readouterr().err.splitlines()[-1] in GUIDE.read_text("utf-8")


def test_receipts_are_classified():
    assert main(command("kinds.csv")) == 0
    for row in read("kinds.csv"):
        shares = {label: float(row[f"p_{label}"]) for label in ("food", "tools", "travel")}
        assert sum(shares.values()) == pytest.approx(1, abs=0.002)
        assert row["value"] == max(shares, key=shares.get)


def record(body):
    """A receipt whose total is the length of its prompt."""
    total = len(body["messages"][-1]["content"])
    return json.dumps({"shop": "A", "date": "2025-01-01", "total": total})


def test_a_server_gets_several_requests_at_once(capsys):
    together = threading.Barrier(3, timeout=60)

    def reply(body):
        together.wait()
        return record(body)

    with mock_server() as server:
        server.replies = [reply]
        assert main(command("served.csv", server.address)) == 0
        assert [each["response_format"]["type"] for each in server.seen] == ["json_schema"] * 3
        common, job, _ = guide("py")
        exec(common + job.replace(ADDRESS, server.address), scope := {})

    rows = read("served.csv")
    totals = [float(len(scope["chat"](row["text"])[0]["content"])) for row in rows]
    assert [(float(row["total"]), row["confidence"]) for row in rows] == [(t, "") for t in totals]
    printed = sorted(capsys.readouterr().out.splitlines())
    assert printed == [f"{at} {total}" for at, total in enumerate(totals)]


@pytest.mark.parametrize(("status", "is_retried"), [(503, True), (413, False)])
def test_a_row_that_the_server_failed_is_tried_by_the_next_run(status, is_retried):
    with mock_server() as server:
        job = command("served.csv", server.address)
        server.replies = [lambda body: refusal(status) if "Hill" in str(body) else record(body)]
        assert main(job) == 2
        assert [row["review"] for row in read("served.csv")] == ["", "failed", ""]
        server.replies, server.seen = [record], []
        assert (main(job), len(server.seen)) == ((0, 1) if is_retried else (2, 0))
    assert [row["review"] for row in read("served.csv")] == ["", "failed" * (not is_retried), ""]


def test_a_server_that_fails_every_row_stops_the_job(capsys):
    Path("receipts.csv").write_text("text\n" + "".join(f"{n}\n" for n in range(50)))
    with mock_server() as server:
        job = [*command("served.csv", server.address), "--batch-size", "2"]
        server.replies = [refusal(401)]
        assert (main(job), len(server.seen) < 40) == (2, True)
        assert "the job stops" in capsys.readouterr().err
        server.replies = [record]
        assert main(job) == 0
    assert [(row["text"], row["error"]) for row in read("served.csv")] == [
        (str(n), "") for n in range(50)
    ]
