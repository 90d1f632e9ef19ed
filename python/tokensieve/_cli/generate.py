"""`tokensieve generate`: a model's answers to prompts, under a constraint."""

import argparse
import json
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._constraints import Constraint
from .._decoding.generation import Generation
from .._decoding.jobs import DEFAULT_BATCH_SIZE, row_for
from .._decoding.jobs import Job as Prompted
from .._decoding.reasoning import marks_of
from .._decoding.rules import start_matcher
from .._decoding.settings import Settings
from .._decoding.stream import deltas
from .._decoding.telling import is_told
from .._decoding.trace import trace
from .._display import brief, printable
from .._errors import BudgetError, NoValidOutput
from .._models import driver_of
from .._steering.population import MOST_PARTICLES
from . import constraint as constraint_options
from . import model as model_options
from .answers import Answerer, Outcome, Result, telling
from .console import Status, UsageError, needing, note, positive, progress, result, share
from .jobs.job import Job
from .jobs.layout import DEFAULT_THRESHOLD, Layout, fields
from .jobs.table import FORMATS, Table
from .jobs.template import Template
from .model import load_model, reporting
from .values import field_names

SUMMARY = "make a model write text that obeys a constraint"

_FOR_JOBS = ("template", "output", "input_format", "encoding", "strict", "calibrate")
_SWITCHES = {
    "describe": "tell a chat's model the constraint (default: if it has descriptions)",
    "heal": "let the answer begin within the last token of a prompt that is no chat",
    "revise": "go back to a number, a date or a code in which the mask overruled the model",
}
_DOUBTFUL = 3
_MOST_SHOWN = 12


def declare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (PROMPT | --prompts FILE) CONSTRAINT [OPTIONS]"
    parser.add_argument("prompt", metavar="PROMPT", nargs="?", help="what to ask the model")
    parser.add_argument("--system", metavar="TEXT", help="a system message before each prompt")
    constraint_options.declare(parser)
    model_options.declare(parser).add_argument(
        "--particles",
        metavar="N",
        type=positive,
        help="steer N outputs with sequential Monte Carlo, at temperature 1; print the likeliest",
    )
    parser.add_argument(
        "--base-url", metavar="URL", help="ask the OpenAI-compatible server that has --model"
    )
    parser.add_argument(
        "--retries",
        metavar="N",
        type=int,
        default=2,
        help="how often to try again when a type's validator refuses (default: %(default)s)",
    )
    parser.add_argument(
        "--reason",
        metavar="N",
        type=int,
        help="let the model write up to N free tokens, of --max-tokens, before its answer "
        "(default: half of them for a reasoning model, and else 0)",
    )
    for name, about in _SWITCHES.items():
        parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, help=about)
    parser.add_argument(
        "--json", action="store_true", help="print the value, finish and confidence as JSON"
    )
    parser.add_argument(
        "--trace",
        action="store_true",
        help="also show each token on standard error, with what the mask did there",
    )
    group = parser.add_argument_group("a job")
    group.add_argument(
        "--prompts",
        metavar="FILE",
        type=Path,
        help="instead of PROMPT: rows in JSON Lines, JSON, CSV, TSV, Parquet or plain lines",
    )
    group.add_argument(
        "--template", metavar="TEXT", help='each row\'s prompt, as in "Summarise: {text}"'
    )
    group.add_argument(
        "--output",
        metavar="FILE",
        type=Path,
        help="a .jsonl, .csv, .tsv or .parquet file; the same command again goes on with it",
    )
    group.add_argument("--input-format", choices=FORMATS, help="if the file's name does not tell")
    group.add_argument("--encoding", metavar="NAME", help="if the file is not UTF-8 or UTF-16")
    group.add_argument(
        "--batch-size",
        metavar="N",
        type=positive,
        default=DEFAULT_BATCH_SIZE,
        help="how many rows, or requests to a server, run at once (default: %(default)s)",
    )
    group.add_argument(
        "--review-below",
        metavar="P",
        type=share,
        default=DEFAULT_THRESHOLD,
        help="mark a row whose confidence is lower (default: %(default)s)",
    )
    group.add_argument(
        "--calibrate",
        action="store_true",
        help="with --choice, correct for what the model answers when each cell is N/A",
    )
    group.add_argument(
        "--strict", action="store_true", help=f"exit with status {_DOUBTFUL} if a row is marked"
    )


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    constraint = constraint_options.read(arguments)
    temperature = 1.0 if arguments.particles else 0.0
    more = {name: given for name in _SWITCHES if (given := getattr(arguments, name)) is not None}
    more |= {"retries": arguments.retries, "reason": arguments.reason}
    if arguments.trace:
        # A trace reads the answer straight after the prompt.
        more |= {"reason": 0, "heal": False}
    settings = model_options.settings_of(arguments, temperature, **more)
    sampling = settings.sampling
    if arguments.particles and (sampling.temperature == 0 or sampling.top_k or sampling.top_p):
        raise UsageError("--particles needs a --temperature above 0, and no --top-k or --top-p")
    if arguments.calibrate and not (arguments.template and _classifies(arguments, settings)):
        raise UsageError("--calibrate needs --choice, --template, a local model and temperature 0")
    if arguments.prompts is None:
        _answer_one(arguments, _answerer(arguments, constraint, settings))
    else:
        _run_job(arguments, constraint, settings)


def _check(arguments: argparse.Namespace) -> None:
    if (arguments.prompt is None) == (arguments.prompts is None):
        hint = " (put PROMPT before --choice)" if arguments.choice and not arguments.prompts else ""
        raise UsageError(f"either PROMPT or --prompts is required, but not both{hint}")
    for name in _FOR_JOBS:
        if arguments.prompts is None and getattr(arguments, name) not in (None, False):
            raise UsageError(f"--{name.replace('_', '-')} needs --prompts")
    if arguments.trace and (arguments.prompts or arguments.particles):
        raise UsageError("--trace shows one output, so it takes neither --prompts nor --particles")
    if (arguments.base_url or arguments.reason) and (arguments.trace or arguments.particles):
        raise UsageError("--trace and --particles take neither --base-url nor --reason")
    if (arguments.particles or 0) > MOST_PARTICLES:
        raise UsageError(f"--particles can be at most {MOST_PARTICLES}")
    constraint_options.check_input(arguments, arguments.prompts, "prompts")
    try:
        f"{arguments.prompt}{arguments.template}{arguments.system}".encode()
    except UnicodeEncodeError:
        raise UsageError(f"the prompt is not valid {sys.getfilesystemencoding()}") from None


def _classifies(arguments: argparse.Namespace, settings: Settings) -> bool:
    """Whether the answer is the likeliest of the choices, each scored whole."""
    is_plain = not (arguments.trace or arguments.reason) and arguments.base_url is None
    return bool(arguments.choice) and is_plain and settings.sampling.temperature == 0


def _answerer(
    arguments: argparse.Namespace,
    constraint: Constraint,
    settings: Settings,
    is_literal: bool = False,
    neutral: tuple[str, str | None] | None = None,
) -> Answerer:
    model: Any
    if arguments.base_url is not None:
        with needing("--base-url", "openai"):
            import openai  # noqa: F401

            from .._remote import OpenAIModel
        try:
            model = OpenAIModel(arguments.base_url, arguments.model)
        except ValueError as error:
            raise UsageError(str(error).replace("base_url", "--base-url")) from None
    else:
        model = load_model(arguments.model)
        # A fault of the constraint's is no fault of a prompt's, and is reported once.
        try:
            start_matcher(constraint, model.vocab, settings.max_tokens)
        except BudgetError as error:
            raise UsageError(f"{error}; raise --max-tokens") from None
    return Answerer(
        model,
        arguments.model,
        constraint,
        settings,
        arguments.batch_size,
        arguments.particles,
        _classifies(arguments, settings),
        is_literal,
        neutral,
    )


def _run_job(arguments: argparse.Namespace, constraint: Constraint, settings: Settings) -> None:
    template = Template(arguments.template, arguments.system)
    try:
        table = Table(arguments.prompts, template, arguments.input_format, arguments.encoding)
    except sqlite3.Error as error:
        raise UsageError(f"cannot copy the prompts to a temporary file: {error}") from None
    with closing(table):
        labels = list(dict.fromkeys(arguments.choice)) if _classifies(arguments, settings) else []
        is_bare = arguments.template is None and arguments.output is None
        layout = Layout.of(
            table.columns,
            field_names(constraint),
            labels,
            arguments.review_below,
            table.has_mark,
            has_lines=is_bare and table.form in ("jsonl", "lines"),
            has_reasoning=bool(settings.reason),
        )
        options = ("template", "system", "max_tokens", "top_k", "top_p", "seed", "particles")
        identity = {
            "constraint": [arguments.type, constraint_options.identity_of(constraint)],
            "--temperature": settings.sampling.temperature,
            "--retries": settings.retries,
            "--calibrate": arguments.calibrate,
            **{f"--{name.replace('_', '-')}": getattr(arguments, name) for name in options},
        }
        job = Job(table, template, layout, identity, arguments.output)
        if job.earlier is not None:
            settings = _as_begun(settings, arguments, job.earlier)
        is_literal = arguments.template is not None or not table.is_json
        neutral = template.neutral() if arguments.calibrate else None
        answerer = _answerer(arguments, constraint, settings, is_literal, neutral)
        model = {"model": model_options.identity_of(answerer.model, answerer.name)}
        tally = job.run(model | _switches(answerer), answerer.results)
    _summarise(tally, arguments.strict)


def _as_begun(settings: Settings, arguments: argparse.Namespace, job: dict[str, Any]) -> Settings:
    """Where the command is silent, a job goes on without what it was begun without."""
    silent = [name for name in _SWITCHES if getattr(arguments, name) is None]
    kept: dict[str, Any] = {name: bool(job.get(f"--{name}")) for name in silent}
    if settings.reason is None and job.get("--reason") == 0:
        kept["reason"] = 0
    return replace(settings, **kept)


def _switches(answerer: Answerer) -> dict[str, Any]:
    """Those that bear on a job's results. One that is off is None, as in journals that lack it."""
    settings = answerer.settings
    settings = replace(settings, describe=is_told(answerer.constraint, settings.describe))
    generates = not (answerer.classifies or answerer.particles)
    thinks = generates and settings.reason is None and marks_of(answerer.model) is not None
    found = {f"--{name}": (generates and getattr(settings, name)) or None for name in _SWITCHES}
    return found | {"--reason": "default" if thinks else settings.reason or 0}


def _summarise(tally: Counter[str], is_strict: bool) -> None:
    total = tally["done"] + tally["failed"]
    note(
        "summary",
        f"{tally['done']} of {total} rows done, {tally['failed']} failed, "
        f"{tally['budget']} shaped by the budget, {tally['doubtful']} worth a second look",
    )
    if tally["budget"]:
        note("note", "a row that ran into its budget is valid but cut short; raise --max-tokens")
    if tally["again"]:
        note("note", f"the server failed {tally['again']} of them; the same command tries again")
    if tally["failed"]:
        raise Status(2 if tally["status 2"] else 1)
    if is_strict and tally["doubtful"]:
        raise Status(_DOUBTFUL)


def _answer_one(arguments: argparse.Namespace, answerer: Answerer) -> None:
    """Prints the answer: as it is written on a terminal, and else only if it is finished."""
    model, constraint, settings = answerer.model, answerer.constraint, answerer.settings
    # What a validator may refuse is not shown as it is written.
    waits = arguments.json or arguments.type or arguments.particles or arguments.base_url
    is_live = sys.stdout.isatty() and not (waits or arguments.reason or answerer.classifies)
    answer: Outcome
    with reporting("run", arguments.model):
        prompt = answerer.prompt(arguments.prompt, arguments.system)
        if is_live:
            driver = driver_of(model)
            row = row_for(driver, Prompted(0, prompt, constraint).read(), settings)
            for piece in deltas(driver, row, settings):
                result(piece.delta, end="" if piece.result is None else "\n")
            answer = row.result()
        else:
            progress("Generating...")
            [(_, answer)] = answerer.outcomes([(0, arguments.prompt, arguments.system)])
        if isinstance(answer, Exception):
            raise answer
        if "error" in (found := answerer.result(answer)) and arguments.json:
            raise NoValidOutput(found["error"])

        if arguments.json:
            result(json.dumps(fields(found, arguments.review_below), ensure_ascii=False))
        elif not is_live:
            result(answer.text if isinstance(answer, Generation) else answer.best)
        if "reasoning" in found:
            note("reasoning", printable(found["reasoning"]))
        _show_confidence(found)
        if isinstance(answer, Generation):
            _show_overrides(answer)
            if answer.finish == "closed_by_budget":
                _note_budget(arguments, model, prompt)
            if arguments.trace:
                options: Any = {"max_tokens": settings.max_tokens, "describe": settings.describe}
                print(trace(model, prompt, constraint, answer, **options), file=sys.stderr)


def _show_confidence(found: Result) -> None:
    """The probabilities of the likeliest labels, or the confidence in the least sure values."""
    kind = "probabilities" if "probabilities" in found else "confidence"
    shares: dict[str, float] = found.get("probabilities") or found.get("confidences", {})
    kept = sorted(shares, key=shares.__getitem__, reverse=kind == "probabilities")[:_MOST_SHOWN]
    shown = [f"{printable(name)} {p:.3f}".lstrip() for name, p in shares.items() if name in kept]
    if shown:
        note(kind, ", ".join(shown + ["..."] * (len(shares) > len(kept))))


def _show_overrides(answer: Generation[Any]) -> None:
    for each in telling(answer)[:_MOST_SHOWN]:
        place = printable(each.pointer or f"offset {each.offset}")
        wanted = brief(each.wanted) if each.wanted else "to stop"
        written = brief(each.written) if each.written else "the end"
        said = f"the model wanted {wanted}; the {each.cause} gave {written}"
        if each.cause == "prompt":
            said = f"the prompt has {wanted}; the model wrote {written}"
        note("overruled", f"at {place} {said}")


def _note_budget(arguments: argparse.Namespace, model: Any, prompt: Any) -> None:
    budget = arguments.max_tokens
    if arguments.base_url is None:
        budget = (driver := driver_of(model)).budget(driver.start(prompt), budget)
    is_clipped = budget < arguments.max_tokens
    advice = "the model's context has no room for more" if is_clipped else "raise --max-tokens"
    note("note", f"the budget of {budget} tokens shaped the end of the text; {advice}")
