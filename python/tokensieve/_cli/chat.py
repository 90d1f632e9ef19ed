"""`tokensieve chat`: a conversation in which the model calls tools."""

import argparse
import contextlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from .._chat import chat
from .._constraints import AS_MEANT
from .._constraints.calls import Reply, ToolCall, Tools
from .._decoding.validation import Refusal, is_refusal
from .._display import clipped, printable
from .._errors import NoValidOutput
from .._formats.messages import Chat, check_text, json_of
from .._models import Usage
from .._steering.loops import idle_loop, run_on
from . import model as model_options
from . import templates
from .console import UsageError, note, positive, result
from .files import reading
from .schemas import read_schema
from .toolbox import read_tools

SUMMARY = "talk with a model that calls your tools"

# What a terminal would obey: controls but for tabs and line feeds, and changes of direction.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NOT_RUN = "The call was shown to the user, and has not been run."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "prompt",
        metavar="PROMPT",
        nargs="?",
        help="the only message; without it, each line of standard input is one",
    )
    parser.add_argument(
        "--tools",
        metavar="SOURCE",
        action="append",
        default=[],
        help="MODULE:FUNCTION or a Python file, whose functions are run without asking; or a JSON "
        "file of definitions, whose calls are printed; may be repeated",
    )
    parser.add_argument("--system", metavar="TEXT", help="the system message")
    parser.add_argument(
        "--schema", metavar="FILE", type=Path, help="a JSON Schema that each answer obeys"
    )
    parser.add_argument(
        "--choice",
        default="auto",
        help="for the first reply to a message: auto, required, none or a tool's name "
        "(default: %(default)s)",
    )
    parser.add_argument("--no-parallel", action="store_true", help="allow one call in each reply")
    parser.add_argument(
        "--max-rounds",
        metavar="N",
        type=positive,
        default=5,
        help="after N replies with calls, the model must answer (default: %(default)s)",
    )
    parser.add_argument(
        "--reasoning-tokens", metavar="N", type=_count, help="close the reasoning after N tokens"
    )
    parser.add_argument(
        "--template", metavar="FILE|MODEL", help="a chat template in place of the model's"
    )
    parser.add_argument(
        "--format",
        metavar="NAME",
        help="the format of calls, such as hermes, if not the template's",
    )
    templates.declare_variables(parser)
    model_options.declare(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = model_options.settings_of(arguments)
    for text in (arguments.prompt, arguments.system):
        _checked(text or "")
    if taken := dict(arguments.var).keys() & inspect.signature(chat).parameters:
        raise UsageError(f"--var cannot set {min(taken)}, which is not the template's")
    if arguments.prompt is None and sys.stdin is None:
        raise UsageError("cannot read standard input: it is closed")
    # A tool's module, like a tool, may print.
    with contextlib.redirect_stdout(sys.stderr):
        tools = read_tools(arguments.tools)
    response = arguments.schema and read_schema(arguments.schema, **AS_MEANT)
    # Loading the model takes long, so faults are looked for first.
    for warning in Tools(tools, arguments.format or "hermes", arguments.choice).warnings:
        note("warning", printable(warning))
    template = arguments.template and templates.read_template(arguments.template)[0]
    ask = partial(
        chat,
        model_options.load_model(arguments.model),
        tools=tools,
        response=response,
        parallel=not arguments.no_parallel,
        max_tokens=settings.max_tokens,
        seed=settings.seed,
        reasoning_tokens=arguments.reasoning_tokens,
        format=arguments.format,
        template=template,
        **vars(settings.sampling),
        **dict(arguments.var),
    )
    history: Chat = [{"role": "system", "content": arguments.system}] if arguments.system else []
    for text in _messages() if arguments.prompt is None else [arguments.prompt]:
        history.append({"role": "user", "content": _checked(text)})
        with model_options.reporting("run", arguments.model):
            _answer(ask, history, arguments.choice, arguments.max_rounds)


def _answer(ask: Callable[..., Reply], history: Chat, choice: str, most_rounds: int) -> None:
    """Adds replies and their results to `history`, until it is the user's turn."""
    for rounds in range(most_rounds + 1):
        if rounds == most_rounds:
            note("note", f"--max-rounds is {most_rounds}, so the model must now answer")
            choice = "none"
        try:
            with contextlib.closing(_Screen()) as screen:
                reply = ask(history, choice=choice, on_delta=screen.show)
        except NoValidOutput as error:
            error.args = (_safe(str(error)),)
            if not is_refusal(error):
                raise
            note("note", str(error))
            history.append({"role": "assistant", "content": error.text})
            history.append({"role": "user", "content": Refusal(error, Usage()).complaint})
            continue
        history.append(message := reply.message)
        if reply.finish == "closed_by_budget":
            # An argument may have been cut short, such as the new text of a file.
            dropped = ", so its calls are left out" if reply.calls else ""
            note("note", f"the budget of tokens shaped the reply{dropped}; raise --max-tokens")
            history += [call.answer(_NOT_RUN) for call in reply.calls]
            return
        for call, entry in zip(reply.calls, message.get("tool_calls", ()), strict=True):
            history.append(_result(call, entry["function"]["arguments"]))
        if not reply.calls or any(call._run is None for call in reply.calls):
            return
        choice = "auto"


def _result(call: ToolCall, arguments: str) -> dict[str, Any]:
    """Runs or prints a call. JSON can hold a line break only as white space."""
    arguments = " ".join(line.strip() for line in re.split("[\r\n]+", arguments))
    if call._run is None:
        head = json_of({"id": call.id, "name": call.name})
        result(_safe(f'{head[:-1]}, "arguments": {arguments}}}'))
        return call.answer(_NOT_RUN)
    print(printable(f"{call.name}({arguments})"), file=sys.stderr)
    try:
        with contextlib.redirect_stdout(sys.stderr), idle_loop() as loop:
            value = call.run()
            answer = call.answer(run_on(loop, value) if inspect.isawaitable(value) else value)
    # The model is told, and may try something else.
    except (Exception, SystemExit) as error:
        answer = call.answer(error)
    answer["content"] = answer["content"].encode(errors="backslashreplace").decode()
    print(f"  = {clipped(printable(answer['content']), 500)}", file=sys.stderr)
    return answer


class _Screen:
    """Shows one reply as it is written: content on standard output, and reasoning on the other."""

    def __init__(self) -> None:
        self._open: str | None = None

    def show(self, delta: dict[str, Any]) -> None:
        for key in ("reasoning_content", "content"):
            if text := delta.get(key):
                if key != self._open:
                    self.close()
                self._open = key
                self._write(_safe(text))

    def close(self) -> None:
        if self._open:
            self._write("\n")
        self._open = None

    def _write(self, text: str) -> None:
        if self._open == "content":
            result(text, end="")
        else:
            print(text, end="", file=sys.stderr, flush=True)


def _safe(text: str) -> str:
    """The escapes are JSON's, so that a JSON text keeps its value."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _messages() -> Iterator[str]:
    if not sys.stdin.isatty():
        with reading(Path("-")):
            lines = (line.removeprefix("\ufeff").rstrip("\r\n") for line in sys.stdin)
            yield from filter(str.strip, lines)
        return
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401
    print("Write a message. Ctrl-D ends the chat.", file=sys.stderr)
    with contextlib.suppress(EOFError):
        while True:
            if not (is_shown := sys.stdout.isatty()):
                print("> ", end="", file=sys.stderr, flush=True)
            if (text := input("> " if is_shown else "")).strip():
                yield text
    print(file=sys.stderr)


def _checked(text: str) -> str:
    try:
        check_text(text)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return text


def _count(text: str) -> int:
    return 0 if text == "0" else positive(text)
