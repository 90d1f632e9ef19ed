"""`tokensieve generate`: a model's answer to a prompt, under a constraint."""

import argparse
import sys

from .._errors import BudgetError
from . import constraint as constraint_options
from .console import UsageError, note, result

SUMMARY = "make a model write text that obeys a constraint"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_MAX_TOKENS = 512


def declare(parser: argparse.ArgumentParser) -> None:
    parser.description = SUMMARY.capitalize() + "."
    parser.add_argument("prompt", metavar="PROMPT", help="what to ask the model")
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
        type=_positive,
        default=DEFAULT_MAX_TOKENS,
        help="close the text within N tokens, counting the end token (default: %(default)s)",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    constraint = constraint_options.read(arguments)
    try:
        arguments.prompt.encode()
    except UnicodeEncodeError:
        raise UsageError(f"the prompt is not valid {sys.getfilesystemencoding()}") from None
    # torch takes seconds to import, so it waits until the arguments are known to be good.
    try:
        from .model import Model
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None

    model = Model(arguments.model)
    prompt = model.encode(arguments.prompt)
    budget = model.room(prompt, arguments.max_tokens)
    is_clipped = budget < arguments.max_tokens
    advice = "the model's context has no room for more" if is_clipped else "raise --max-tokens"
    try:
        text, closed_by_budget = model.answer(prompt, constraint, budget)
    except BudgetError as error:
        raise UsageError(f"{error}; {advice}") from None
    result(text)
    if closed_by_budget:
        note("note", f"the budget of {budget} tokens shaped the end of the text; {advice}")


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to {2**31 - 1}")
    return int(text)
