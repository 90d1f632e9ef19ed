"""`tokensieve generate`: a model's answers to prompts, under a constraint."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from .._constraints import Constraint
from .._decoding.generate import DEFAULT_BATCH_SIZE, outcomes
from .._decoding.row import DEFAULT_MAX_TOKENS, Generation, Row, Settings
from .._decoding.rules import start_matcher
from .._decoding.stream import deltas
from .._decoding.trace import trace
from .._errors import BudgetError, Error
from .._models import Driver, Model, PromptLike, Sampling, driver_of
from .._steering import steer
from .._steering.population import MOST_PARTICLES
from . import constraint as constraint_options
from .console import UsageError, note, positive, progress, result
from .model import DEFAULT_MODEL, load_model, reporting
from .prompts import Outcomes, PromptFile

SUMMARY = "make a model write text that obeys a constraint"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", metavar="PROMPT", nargs="?", help="what to ask the model")
    parser.add_argument(
        "--prompts",
        metavar="FILE.jsonl",
        type=Path,
        help="instead of PROMPT: a prompt on each line, each answered by a line of JSON",
    )
    constraint_options.declare(parser)
    parser.add_argument(
        "--model",
        metavar="NAME",
        default=DEFAULT_MODEL,
        help="a model's name on the Hugging Face Hub, or its folder (default: %(default)s)",
    )
    parser.add_argument(
        "--max-tokens",
        metavar="N",
        type=positive,
        default=DEFAULT_MAX_TOKENS,
        help="close the text within N tokens, counting the end token (default: %(default)s)",
    )
    parser.add_argument(
        "--batch-size",
        metavar="N",
        type=positive,
        default=DEFAULT_BATCH_SIZE,
        help="run up to N of --prompts at once (default: %(default)s)",
    )
    parser.add_argument(
        "--trace",
        action="store_true",
        help="also show each token on standard error, with what the mask did there",
    )
    group = parser.add_argument_group("sampling")
    group.add_argument(
        "--temperature", metavar="T", type=float, help="0 is greedy (default: 0; with particles, 1)"
    )
    group.add_argument("--top-k", metavar="K", type=positive, help="keep the K likeliest tokens")
    group.add_argument("--top-p", metavar="P", type=float, help="keep this share of probability")
    group.add_argument("--seed", metavar="N", type=int, help="fix the draws")
    group.add_argument(
        "--particles",
        metavar="N",
        type=positive,
        help="steer N outputs with sequential Monte Carlo, and print the likeliest",
    )


def run(arguments: argparse.Namespace) -> None:
    if (arguments.prompt is None) == (arguments.prompts is None):
        hint = " (put PROMPT before --choice)" if arguments.choice and not arguments.prompts else ""
        raise UsageError(f"either PROMPT or --prompts is required, but not both{hint}")
    if arguments.trace and (arguments.prompts or arguments.particles):
        raise UsageError("--trace shows one output, so it takes neither --prompts nor --particles")
    constraint = constraint_options.read(arguments)
    settings = _settings(arguments)
    file = None if arguments.prompts is None else PromptFile(arguments.prompts)
    model = load_model(arguments.model)
    driver = driver_of(model)
    # A fault of the constraint's is no fault of a prompt's, and is reported once.
    try:
        start_matcher(constraint, model.vocab, settings.max_tokens)
    except BudgetError as error:
        raise UsageError(f"{error}; raise --max-tokens") from None

    prompts = [arguments.prompt] if file is None else [line.prompt for line in file.lines]
    if model._prompts.has_template:
        prompts = [[{"role": "user", "content": p}] if isinstance(p, str) else p for p in prompts]
    steered = partial(_steered, model, constraint, settings, arguments.particles)
    with reporting("run", arguments.model):
        if file is not None and arguments.particles:
            file.write(_one_by_one(steered, prompts))
        elif file is not None:
            jobs = ((prompt, constraint) for prompt in prompts)
            file.write(outcomes(driver, jobs, settings, arguments.batch_size))
        elif arguments.particles:
            progress("Generating...")
            result((answer := steered(prompts[0])).text)
            if answer.finish == "closed_by_budget":
                note("note", "the text ended at the limit of tokens; raise --max-tokens")
        else:
            answer = _streamed(driver, constraint, settings, prompts[0])
            if arguments.trace:
                steps = trace(model, prompts[0], constraint, answer, settings.max_tokens)
                print(steps, file=sys.stderr)


def _settings(arguments: argparse.Namespace) -> Settings:
    usual = 1.0 if arguments.particles else 0.0
    temperature = usual if arguments.temperature is None else arguments.temperature
    if (arguments.particles or 0) > MOST_PARTICLES:
        raise UsageError(f"--particles can be at most {MOST_PARTICLES}")
    if arguments.particles and (temperature == 0 or arguments.top_k or arguments.top_p):
        raise UsageError("--particles needs a --temperature above 0, and no --top-k or --top-p")
    try:
        (arguments.prompt or "").encode()
        sampling = Sampling(temperature, arguments.top_k, arguments.top_p)
        return Settings(arguments.max_tokens, sampling, arguments.seed)
    except UnicodeEncodeError:
        raise UsageError(f"the prompt is not valid {sys.getfilesystemencoding()}") from None
    except ValueError as error:
        raise UsageError(str(error)) from None


def _streamed(
    driver: Driver, constraint: Constraint, settings: Settings, prompt: PromptLike
) -> Generation[Any]:
    """Prints the answer: as it is written on a terminal, and else only if it is finished."""
    row = Row(driver, prompt, constraint, settings)
    if not (is_live := sys.stdout.isatty()):
        progress("Generating...")
    for piece in deltas(driver, row, settings):
        if piece.result is not None:
            result(piece.delta if is_live else piece.text)
        elif is_live:
            result(piece.delta, end="")

    if (answer := row.result()).finish == "closed_by_budget":
        is_clipped = row.budget < settings.max_tokens
        advice = "the model's context has no room for more" if is_clipped else "raise --max-tokens"
        note("note", f"the budget of {row.budget} tokens shaped the end of the text; {advice}")
    return answer


def _steered(
    model: Model, constraint: Constraint, settings: Settings, particles: int, prompt: PromptLike
) -> Generation[Any]:
    """The likeliest of the answers that sequential Monte Carlo finds."""
    posterior = steer(
        model,
        prompt,
        constraint,
        particles=particles,
        max_tokens=settings.max_tokens,
        temperature=settings.sampling.temperature,
        seed=settings.seed,
    )
    text = posterior.best
    chosen = max((p for p in posterior.particles if p.text == text), key=lambda p: p.log_weight)
    assert chosen.finish != "dead"
    return Generation(constraint.parse(text), text, chosen.finish, posterior.usage, chosen.tokens)


def _one_by_one(answer: Callable[[Any], Generation[Any]], prompts: list[Any]) -> Outcomes:
    for number, prompt in enumerate(prompts):
        try:
            yield number, answer(prompt)
        except (Error, TypeError, ValueError) as error:
            yield number, error
