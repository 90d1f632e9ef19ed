"""`tokensieve generate`: a model's answers to prompts, under a constraint."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._constraints import Constraint
from .._decoding.generate import DEFAULT_BATCH_SIZE, outcomes
from .._decoding.row import DEFAULT_MAX_TOKENS, Generation, Row, Settings, start_matcher
from .._decoding.stream import deltas
from .._decoding.trace import trace
from .._errors import BudgetError
from .._models import Sampling
from . import constraint as constraint_options
from . import particles
from .console import UsageError, note, positive, progress, result
from .prompts import PromptFile

if TYPE_CHECKING:
    from .model import Model

SUMMARY = "make a model write text that obeys a constraint"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.description = SUMMARY.capitalize() + "."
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
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if (arguments.prompt is None) == (arguments.prompts is None):
        hint = " (put PROMPT before --choice)" if arguments.choice and not arguments.prompts else ""
        raise UsageError(f"either PROMPT or --prompts is required, but not both{hint}")
    if arguments.trace and (arguments.prompts or arguments.particles):
        raise UsageError("--trace shows one output, so it takes neither --prompts nor --particles")
    constraint = constraint_options.read(arguments)
    try:
        usual = 1.0 if arguments.particles else 0.0
        temperature = usual if arguments.temperature is None else arguments.temperature
        sampling = Sampling(temperature, arguments.top_k, arguments.top_p)
        if arguments.particles:
            particles.check_options(arguments.particles, sampling)
        settings = Settings(arguments.max_tokens, sampling, arguments.seed)
        (arguments.prompt or "").encode()
    except UnicodeEncodeError:
        raise UsageError(f"the prompt is not valid {sys.getfilesystemencoding()}") from None
    except ValueError as error:
        raise UsageError(str(error)) from None
    file = None if arguments.prompts is None else PromptFile(arguments.prompts)
    # torch takes seconds to import, so it waits until the arguments are known to be good.
    try:
        from .model import Model
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None

    model = Model(arguments.model)
    # A fault of the constraint's is no fault of a prompt's, and is reported once.
    try:
        start_matcher(constraint, model.driver.vocab, settings.max_tokens)
    except BudgetError as error:
        raise UsageError(f"{error}; raise --max-tokens") from None
    with model.reporting("run"):
        if arguments.particles:
            particles.answer(
                model, arguments.prompt, file, constraint, settings, arguments.particles
            )
        elif file is None:
            answer = _answer(model, arguments.prompt, constraint, settings)
            if arguments.trace:
                prompt = model.prompt(arguments.prompt)
                steps = trace(model.model, prompt, constraint, answer, settings.max_tokens)
                print(steps, file=sys.stderr)
        else:
            jobs = ((model.prompt(line.prompt), constraint) for line in file.lines)
            file.write(outcomes(model.driver, jobs, settings, arguments.batch_size))


def _answer(
    model: "Model", prompt: str, constraint: Constraint, settings: Settings
) -> Generation[Any]:
    """Prints the answer: as it is written on a terminal, and else only if it is finished."""
    row, is_live = (
        Row(model.driver, model.prompt(prompt), constraint, settings),
        sys.stdout.isatty(),
    )
    if not is_live:
        progress("Generating...")
    for piece in deltas(model.driver, row, settings):
        if piece.result is not None:
            result(piece.delta if is_live else piece.text)
        elif is_live:
            result(piece.delta, end="")

    if (answer := row.result()).finish == "closed_by_budget":
        is_clipped = row.budget < settings.max_tokens
        advice = "the model's context has no room for more" if is_clipped else "raise --max-tokens"
        note("note", f"the budget of {row.budget} tokens shaped the end of the text; {advice}")
    return answer
