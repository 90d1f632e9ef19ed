"""`tokensieve chat` and `check --template`."""

import io
import json
import sys

import pytest
from support.chats import PLAIN, THINKING, Scripted

import tokensieve as ts
from tokensieve._cli import main

FUNCTIONS = """
from os import remove

def double(number: int):
    print("noise")
    return 2 * number

async def invert(number: int):
    return 1 / number

def _private(): ...
"""
CHECKED = """
from dataclasses import dataclass

@dataclass
class Even:
    number: int

    def __post_init__(self):
        assert self.number % 2 == 0, "it is odd"
"""
DEFINITIONS = [{"name": "say", "inputSchema": {"properties": {"text": {"type": "string"}}}}]


def use(name, **arguments):
    return f"<use {name}>{json.dumps(arguments, ensure_ascii=False)}</use>"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    files = {"sums.py": FUNCTIONS, "say.json": json.dumps(DEFINITIONS), "plain.jinja": PLAIN}
    for name, text in (files | {"t.jinja": THINKING}).items():
        (tmp_path / name).write_text(text, "utf-8-sig", newline="\r\n")

    def run(command, model=None):
        monkeypatch.setattr("tokensieve._cli.model.load_model", lambda _: model)
        return main(command.split()), *capsys.readouterr()

    yield run
    sys.modules.pop("sums", None)


@pytest.mark.parametrize("source", ["sums.py", "sums", "sums:double", "sums.py:double"])
def test_functions_are_run_and_only_the_answer_is_the_output(run, source):
    model = Scripted("<think>Hm.</think>" + use("double", number=4), "Eight.")
    status, out, err = run(f"chat Q --tools {source} --template t.jinja", model)
    assert (status, out, err) == (0, "Eight.\n", 'Hm.\ndouble({"number": 4})\nnoise\n  = 8\n')
    assert "<|turn|>tool\n8<|over|>" in model.prompts[1]
    assert "remove" not in model.prompts[0]
    assert "_private" not in model.prompts[0]


def test_async_tools_and_their_errors_reach_the_model(run):
    model = Scripted(use("invert", number=0) + use("invert", number=4), "Done.")
    assert run("chat Q --tools sums.py --template t.jinja", model)[:2] == (0, "Done.\n")
    assert "ZeroDivisionError: division by zero<|over|>\n<|turn|>tool\n0.25" in model.prompts[1]


def test_the_model_is_told_what_a_validator_refuses(run, tmp_path):
    (tmp_path / "sums.py").write_text(CHECKED)
    model = Scripted(use("Even", number=3), use("Even", number=4), "Done.")
    status, out, err = run("chat Q --tools sums:Even --template t.jinja", model)
    assert (status, out) == (0, "Done.\n")
    assert "it is odd" in err
    assert "it is odd" in model.prompts[1]
    assert model.prompts[2].count("<|turn|>tool\n") == 1


def test_calls_of_definitions_are_printed(run):
    model = Scripted(use("say", text="é\x9b\n"))
    status, out, _ = run("chat Q --tools say.json --tools sums.py --template t.jinja", model)
    call = json.loads(out)
    assert (status, call["name"], call["arguments"]) == (0, "say", {"text": "é\x9b\n"})
    assert out[:-1].isprintable()


def test_a_call_that_the_budget_cut_short_is_not_run(run):
    model = Scripted(use("double", number=10**30))
    status, out, err = run("chat Q --tools sums.py --template t.jinja --max-tokens 45", model)
    assert (status, out, len(model.starts)) == (0, "", 1)
    assert "calls are left out" in err
    assert "noise" not in err


def test_the_model_cannot_command_the_terminal(run):
    model = Scripted("<think>\x1b[2J</think>a\x1b]0;b\x07\r\u202e\n\tc")
    status, out, err = run("chat Q --template t.jinja", model)
    assert (status, err) == (0, "\\u001b[2J\n")
    assert out == "a\\u001b]0;b\\u0007\\u000d\\u202e\n\tc\n"


def test_rounds_of_calls_are_bounded(run):
    model, bounds = Scripted(use("double", number=1) * 3), "--max-rounds 2 --no-parallel"
    status, _, err = run(f"chat Q --tools sums.py --template t.jinja {bounds}", model)
    assert (status, err.count("  = 2"), len(model.starts)) == (0, 2, 3)
    assert "--max-rounds is 2" in err


@pytest.mark.parametrize("is_terminal", [False, True])
def test_each_line_of_input_is_a_turn(run, monkeypatch, is_terminal):
    typed = io.TextIOWrapper(io.BytesIO(b"One\r\n\r\nTwo\r\n"))
    typed.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdin", typed)
    assert run("chat --system S", model := Scripted("A", "B"))[:2] == (0, "A\nB\n")
    turns = ["system\nS", "user\nOne", "assistant\nA", "user\nTwo", "assistant\n"]
    assert model.prompts[1] == "<|over|>\n".join(f"<|turn|>{turn}" for turn in turns)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("chat Q --tools none.py", "no such file"),
        ("chat Q --tools none.json", "cannot read none.json"),
        ("chat Q --tools sums:none", "AttributeError"),
        ("chat Q --tools sums.py --choice triple", "triple"),
        ("chat Q --tools sums.py --tools sums:double", "double"),
        ("chat Q --var seed=1", "--var"),
        ("check --template none.jinja", "cannot read none.jinja"),
        ("check --template plain.jinja", "writes no calls"),
        ("check --template say.json", "not the configuration of a tokenizer"),
        ("check --template t.jinja say.json", "no TEXT_FILE"),
    ],
)
def test_mistakes_are_found_without_a_model(run, command, message):
    status, out, err = run(command)
    assert (status, out) == (2, "")
    assert message in err


def test_check_shows_a_templates_format(run, tmp_path):
    config = {"chat_template": [{"name": "default", "template": THINKING}], "bos_token": None}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    status, out, err = run("check --template t.jinja")
    assert (status, out, err) == (0, f"{ts.ChatFormat.from_template(THINKING)}\n", "")
    assert all(marker in out for marker in ("<think>", "<use ", "<|over|>"))
    assert run("check --template tokenizer_config.json")[1] == out
    assert "<think>" not in run("check --template t.jinja --var enable_thinking=false")[1]
