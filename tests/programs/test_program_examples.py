"""The example programs run as scripts, and get their easy questions right."""

import ast
import re
import runpy
import sys
from pathlib import Path

import pytest
from support import models

import tokensieve as ts
from tokensieve import lmql

EXAMPLES = Path(__file__).parents[2] / "examples" / "programs"


@pytest.fixture(scope="module")
def smol():
    return ts.TransformersModel(models.model(models.SMOLLM), models.tokenizer(models.SMOLLM))


@pytest.fixture
def output(smol, monkeypatch, capsys):
    def run(name):
        monkeypatch.setattr(ts, "load", lambda _: smol)
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.strip()

    return run


def test_packing(output):
    items, days = ast.literal_eval(output("packing.py"))
    assert len(set(items)) == 4
    assert all(1 <= len(item.split()) <= 3 for item in items)
    assert isinstance(days, int)


def test_calculator(output):
    steps = re.findall("Compute: (.*) = (.*)", output("calculator.py"))
    assert steps
    assert [float(result) for _, result in steps] == pytest.approx([eval(s) for s, _ in steps])


def test_react(output):
    assert "Observation: Port Averly is a fishing town" in output("react.py")


def test_sentiment(output):
    probs = ast.literal_eval(output("sentiment.py"))
    assert max(probs, key=probs.get) == "positive"


def test_queries(smol):
    packed = lmql.run((EXAMPLES / "packing.lmql").read_text(), model=smol, trip="the beach")
    assert packed.text.partition("beach")[2].count("\n-") == 4
    source = (EXAMPLES / "sentiment.lmql").read_text()
    judged = lmql.run(source, model=smol, review="The food was wonderful.")
    assert judged.variables["LABEL"] == " positive"
