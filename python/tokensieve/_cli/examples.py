"""`tokensieve examples`: texts that match a constraint."""

import argparse
import json

from . import constraint as constraint_options
from .console import UsageError, positive, result

SUMMARY = "print texts that match a constraint"


def declare(parser: argparse.ArgumentParser) -> None:
    constraint_options.declare(parser)
    parser.add_argument(
        "-n", metavar="N", type=positive, default=5, help="how many (default: %(default)s)"
    )
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="draw others (default: %(default)s)"
    )
    parser.add_argument(
        "--json", action="store_true", help="print each text as a JSON string, on one line"
    )


def run(arguments: argparse.Namespace) -> None:
    constraint = constraint_options.read(arguments)
    try:
        texts = constraint.examples(arguments.n, arguments.seed)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if arguments.json:
        result("\n".join(map(json.dumps, texts)))
    elif any("\n" in text for text in texts):
        result("\n\n".join(text.removesuffix("\n") for text in texts))
    else:
        result("\n".join(texts))
