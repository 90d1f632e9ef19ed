"""Steering real models: the examples, the command line, and sums over spellings."""

import json
import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from rdkit import Chem
from support import models

import tokensieve as ts
from tokensieve._cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def real(name):
    return ts.TransformersModel(models.model(name), models.tokenizer(name))


@pytest.fixture
def example(monkeypatch):
    monkeypatch.setattr(ts, "load", real)
    return lambda name: runpy.run_path(str(EXAMPLES / f"steer_{name}.py"))


def test_the_query_gives_the_right_answer(example):
    names = example("sql")
    assert names["db"].execute(names["posterior"].best).fetchall() == [(240,)]


def test_the_function_works_beyond_its_tests(example):
    exec(example("python")["posterior"].best, names := {})
    assert [bool(names["is_even"](n)) for n in range(4)] == [True, False, True, False]


def test_the_plan_brings_the_cup(example):
    plan = example("plan")["posterior"].best
    assert plan.startswith("go to the kitchen, take the cup, go to the hall, go to the study, drop")


def test_the_molecules_are_new_and_valid(example):
    names = example("molecules")
    found = names["posterior"].probs
    assert all(map(Chem.MolFromSmiles, found))
    assert not set(found) & set(names["KNOWN"])


def test_the_evidence_is_the_sum_over_spellings_of_a_plain_forward_pass():
    model, prompt = real(models.GPT2), "The answer is"
    tokenizer, gamma = model.tokenizer, 0.0
    for pieces in (["Ġno"], ["Ġn", "o"], ["Ġ", "no"], ["Ġ", "n", "o"]):
        tail = [*tokenizer.convert_tokens_to_ids(pieces), tokenizer.eos_token_id]
        ids = torch.tensor([tokenizer.encode(prompt) + tail])
        with torch.no_grad():
            rows = model.model(ids).logits[0, -len(tail) - 1 : -1].log_softmax(1)
        gamma += math.exp(rows[range(len(tail)), tail].sum())
    run = ts.steer(model, prompt, ts.Choice([" no"]), particles=5000, seed=0)
    assert run.log_evidence == pytest.approx(math.log(gamma), abs=0.03)


def test_an_encoder_decoder_model_is_steered_and_judges():
    model = real(models.T5)
    is_animal = ts.potentials.judge(model, "Is a {text} an animal? Answer yes or no.")
    assert is_animal.complete("dog") > is_animal.complete("brick") > -np.inf
    run = ts.steer(
        model, "Name a thing.", ts.Choice(["dog", "brick"]), potentials=is_animal, seed=0
    )
    assert {"dog", "brick"} >= set(run.probs) != set()


def test_the_command_line_takes_particles(capsys, tmp_path):
    common = ["--choice", "negative", "positive", "--model", models.T5, "--particles", "4"]
    prompt = "Is this review positive or negative? I loved it."
    assert main(["generate", prompt, *common, "--seed", "0"]) == 0
    assert capsys.readouterr().out == "positive\n"

    (file := tmp_path / "prompts.jsonl").write_text(f"{json.dumps(prompt)}\n[3]\n")
    assert main(["generate", "--prompts", str(file), *common, "--seed", "0"]) == 2
    out, err = capsys.readouterr()
    assert (json.loads(out)["value"], "line 2" in err) == ("positive", True)

    assert main(["generate", prompt, *common, "--top-k", "3"]) == 2
    assert "no --top-k" in capsys.readouterr().err
