"""The `tokensieve` command."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import torch
import transformers
from support import models

from tokensieve._cli import answers, main

INVOICE = Path(__file__).parents[2] / "examples" / "invoice.schema.json"
PROMPT = "As JSON: invoice INV-2041 of 2025-03-14 bills Acme Corp a total of 1250.50 USD, paid."

WITHOUT_EXTRAS = """
import runpy, sys
sys.modules.update(torch=None, transformers=None, pydantic=None)
runpy.run_module("tokensieve", run_name="__main__")
"""


@pytest.fixture
def run(capsys):
    def run(*arguments):
        try:
            status = main(["generate", *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder with a random model that has a short context and settings that ban tokens."""
    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, n_positions=32)
    model = transformers.GPT2LMHeadModel(config)
    model.generation_config.update(min_length=30, no_repeat_ngram_size=1)
    model.save_pretrained(folder)
    models.tokenizer(models.GPT2).save_pretrained(folder)
    return folder


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def test_the_default_model_fills_in_the_example_schema():
    done = python("-m", "tokensieve", "generate", PROMPT, "--schema", INVOICE)
    assert done.returncode == 0, done.stderr
    invoice = json.loads(done.stdout)
    jsonschema.validate(
        invoice, json.loads(INVOICE.read_text()), format_checker=jsonschema.FormatChecker()
    )
    assert list(invoice.values()) == ["INV-2041", "2025-03-14", "Acme Corp", 1250.5, "USD", True]


def test_a_trace_goes_to_standard_error(run, tiny):
    status, out, err = run("Hi", "--regex", "ok [0-9]", "--model", tiny, "--trace")
    assert (status, out[:3]) == (0, "ok ")
    assert re.search(r"'ok' +forced +[\d.]+%", err)


def test_an_encoder_decoder_model(run):
    prompt = "Is this review positive or negative? I loved it."
    status, out, _ = run(prompt, "--choice", "negative", "positive", "--model", models.T5)
    assert (status, out) == (0, "positive\n")


def test_a_model_that_forces_its_first_token(run, tmp_path):
    sizes = {"encoder_layers": 1, "decoder_layers": 1, "d_model": 16, "vocab_size": 49_152}
    model = transformers.BartForConditionalGeneration(transformers.BartConfig(**sizes))
    model.generation_config.forced_bos_token_id = 0
    model.save_pretrained(tmp_path)
    models.tokenizer(models.SMOLLM).save_pretrained(tmp_path)
    assert run("Hi", "--choice", "hello", "--model", tmp_path)[:2] == (0, "hello\n")


@pytest.mark.parametrize("prompt", ["Repeat:", ""])
def test_a_folder_without_a_chat_template(run, tiny, prompt):
    assert run(prompt, "--regex", "é(-é){2}", "--model", tiny)[:2] == (0, "é-é-é\n")


@pytest.mark.parametrize(
    ("options", "advice"), [(["--max-tokens", 6], "raise --max-tokens"), ([], "context")]
)
def test_a_note_says_when_the_budget_closed_the_text(run, tiny, options, advice):
    status, out, err = run("Go", "--regex", r"[a-z ]+\x01", "--model", tiny, *options)
    assert status == 0
    assert re.fullmatch(r"[a-z ]+\x01\n", out)
    assert re.search(f"note: the budget .*{advice}", err)


@pytest.mark.parametrize(
    ("encoding", "newline", "indent"),
    [("utf-8-sig", "\n", 2), ("utf-8", "\r\n", "\t"), ("utf-16", "\r\n", 4)],
)
def test_schema_files_as_editors_save_them(run, tiny, tmp_path, encoding, newline, indent):
    path = tmp_path / "schema.json"
    text = json.dumps({"const": "café"}, indent=indent, ensure_ascii=False)
    path.write_text(f"\n{text}\n\n", encoding=encoding, newline=newline)
    assert run("Go", "--schema", path, "--model", tiny)[:2] == (0, '"café"\n')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b"", "JSON"),
        (b'{"type": "object",}', "line 1"),
        (b'{"const": "caf\xe9"}', "not UTF-8"),
        (b'{"properties": {"a": {"type": "strnig"}}}', "/properties/a"),
    ],
)
def test_a_bad_schema_is_reported_before_the_model_loads(run, tmp_path, content, message):
    path = tmp_path / "schema.json"
    if content is not None:
        path.write_bytes(content)
    status, out, err = run("Go", "--schema", path, "--model", tmp_path / "absent")
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Go"], "required"),
        (["Go", "--regex", "a", "--choice", "b"], "not allowed"),
        (["Go", "--regex", "a", "--max-tokens", "0"], "--max-tokens"),
        (["Go", "--regex", "(a"], "error"),
        (["--regex", "a"], "PROMPT"),
        (["Go", "--regex", "a", "--prompts", INVOICE], "not both"),
        (["--regex", "a", "--prompts", INVOICE.with_name("absent")], "cannot read"),
        (["Go", "--regex", "a", "--top-p", "2"], "top_p"),
        (["Go", "--regex", r"\x01{20}", "--max-tokens", "5"], "raise --max-tokens"),
        (["Go on " * 30, "--regex", "a"], "context"),
        (["\udcff", "--regex", "a"], "prompt"),
        (["Go", "--regex", "\udcff"], "error"),
        (["Go", "--choice", "\udcff"], "error"),
        (["Go", "--regex", "a", "--model", "./absent"], "no such folder"),
        (["Go", "--regex", "a", "--model", INVOICE.parent], "cannot load"),
        (["Go", "--choice", "{}", "--model", models.T5], "{"),
    ],
)
def test_bad_usage(run, tiny, arguments, message):
    status, out, err = run("--model", tiny, *arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert len(err) < 1000


def test_a_seed_fixes_a_sampled_text(run, tiny):
    options = ("Go", "--regex", "[a-z]{9}", "--model", tiny, "--temperature", 1, "--seed")
    assert run(*options, 1) == run(*options, 1) != run(*options, 2)


def test_a_terminal_gets_the_text_as_it_is_written(run, tiny, monkeypatch):
    arguments = ("Go", "--regex", "[a-z]é[a-z]é[a-z]", "--model", tiny)
    whole, writes = run(*arguments)[1], []
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdout.buffer, "write", writes.append)
    assert run(*arguments)[0] == 0
    assert len(writes) >= 3
    assert "".join(piece.decode() for piece in writes) == whole


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
def test_a_file_of_prompts(run, tiny, tmp_path, encoding, newline):
    path, prompts = tmp_path / "prompts.jsonl", ["Caf\u2028é", "Go on and on", "No"]
    lines = [prompts[0], {"id": "b", "prompt": prompts[1]}, {"prompt": prompts[2]}]
    text = "\n\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    path.write_text(f"{text}\t\n \n", encoding=encoding, newline=newline)
    options = ("--regex", "[a-z]{1,9}", "--model", tiny)
    status, out, err = run("--prompts", path, "--batch-size", 2, *options)
    results = list(map(json.loads, out.splitlines()))
    assert (status, "3 of 3 rows done" in err) == (0, True)
    assert [(r["line"], r.get("id")) for r in results] == [(1, None), (3, "b"), (5, None)]
    assert [r["value"] + "\n" for r in results] == [run(each, *options)[1] for each in prompts]


def test_bad_lines_lose_no_other_result(run, tiny, tmp_path):
    bad = {
        b'{"prompt": "Go': "not JSON",
        b'"caf\xe9"': "not UTF-8",
        b'{"question": "Go"}': '"prompt"',
        b"[1]": '"role"',
        b'[{"role": "user", "content": "Go"}]': "no chat template",
        b'"\\udc00"': "not valid Unicode",
        b'"' + b"Go on " * 30 + b'"': "context",
        b"[" * 100_000: "nested",
    }
    path = tmp_path / "prompts.jsonl"
    path.write_bytes(b"".join(line + b'\n"Go"\n' for line in bad))
    status, out, err = run("--prompts", path, "--regex", "[ab]", "--model", tiny)
    assert status == 2
    assert [json.loads(line)["line"] for line in out.splitlines()] == list(range(2, 17, 2))
    for at, message in enumerate(bad.values()):
        assert re.search(f"line {2 * at + 1}: .*{message}", err)


def test_a_job_knows_its_model_by_its_weights(run, tiny, tmp_path):
    (prompts := tmp_path / "prompts.txt").write_text("Go")
    job = "--prompts", prompts, "--regex", "[ab]", "--output", tmp_path / "out.csv", "--model"
    moved = shutil.copytree(tiny, tmp_path / "moved")
    assert (run(*job, tiny)[0], run(*job, moved)[0]) == (0, 0)

    model = transformers.GPT2LMHeadModel.from_pretrained(tiny)
    model.transformer.h[0].mlp.c_fc.weight.data[0, 0] += 1
    model.save_pretrained(moved)
    status, _, err = run(*job, moved)
    assert (status, "another model" in err) == (2, True)


def test_a_special_tokens_name_in_a_cell_is_text(run, tiny, tmp_path, monkeypatch):
    (prompts := tmp_path / "prompts.csv").write_text("text\n<|endoftext|>")
    given, job = [], answers.Job
    monkeypatch.setattr(answers, "Job", lambda *parts: given.append(parts[1]) or job(*parts))
    options = "--template", "Say {text}", "--system", "Hi.", "--regex", "a", "--model", tiny
    assert run("--prompts", prompts, *options)[0] == 0
    tokenizer, tokens = models.tokenizer(models.GPT2), list(given[0])
    assert tokenizer.decode(tokens) == "Hi.\n\nSay <|endoftext|>"
    assert tokenizer.eos_token_id not in tokens


def test_without_the_extra():
    done = python("-c", WITHOUT_EXTRAS, "generate", "Go", "--regex", "a")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith("pip install '.[transformers]'\n")
    assert done.stderr.count("\n") == 1
    assert "--schema" in python("-c", WITHOUT_EXTRAS, "generate", "--help").stdout


@pytest.mark.parametrize(
    ("option", "grammar"),
    [("--lark", 'start: "(" start ")" | "é"'), ("--gbnf", 'root ::= "(" root ")" | "é"')],
)
def test_a_grammar_comes_from_a_file(run, tiny, tmp_path, option, grammar):
    file = tmp_path / "grammar"
    file.write_text(grammar + "\n", encoding="utf-8-sig", newline="\r\n")
    status, out, _ = run("x", option, file, "--model", tiny, "--max-tokens", 12)
    assert status == 0
    assert out == "(" * out.count("(") + "é" + ")" * out.count("(") + "\n"

    file.write_text(f"\n{grammar} missing", encoding="utf-8")
    status, out, err = run("x", option, file, "--model", tiny)
    assert (status, out) == (2, "")
    assert "line 2, column" in err
