"""`tokensieve check`: a constraint's warnings, why a text does not match, or a chat format."""

import argparse
import os
import re
from pathlib import Path

from .._constraints import Constraint, JsonSchema, compile
from .._display import brief
from .._formats import ChatFormat, NoCallsError
from .._vocabulary import byte_vocabulary
from . import constraint as constraint_options
from . import templates
from .console import Status, UsageError, result
from .files import read_text

SUMMARY = "lint a constraint, explain why a text does not match it, or read a chat template"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", metavar="TEXT_FILE", type=Path, nargs="?", help="the text; - is standard input"
    )
    # How a file is laid out is its editor's doing.
    constraint_options.declare(parser, whitespace="any").add_argument(
        "--template",
        metavar="FILE|MODEL",
        help="show how a chat template writes reasoning and calls of tools",
    )
    templates.declare_variables(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.template is not None:
        _show_format(arguments)
        return
    if arguments.var:
        raise UsageError("--var is for a --template")
    if arguments.text is None and arguments.choice and os.path.isfile(arguments.choice[-1]):
        raise UsageError(
            f"{brief(arguments.choice[-1])} is a file, but stands among the choices: "
            "put TEXT_FILE before --choice, or after --"
        )
    constraint_options.check_input(arguments, arguments.text, "text")
    constraint = constraint_options.read(arguments)
    # Only compiling finds that no text matches a schema.
    if isinstance(constraint, JsonSchema):
        compile(constraint, byte_vocabulary())
    if arguments.text is None:
        count = len(constraint.warnings)
        result(f"The constraint is valid, with {count or 'no'} warning{'s' * (count != 1)}.")
        return
    explanation = constraint.explain(_meant(read_text(arguments.text), constraint))
    result(str(explanation))
    if not explanation.ok:
        raise Status(1)


def _show_format(arguments: argparse.Namespace) -> None:
    if arguments.text is not None:
        raise UsageError("--template takes no TEXT_FILE")
    source, variables = templates.read_template(arguments.template)
    try:
        result(str(ChatFormat.from_template(source, **variables | dict(arguments.var))))
    except NoCallsError as error:
        raise UsageError(f"{error}; chat describes them in the system message instead") from None
    except TypeError as error:
        raise UsageError(str(error)) from None


def _meant(saved: str, constraint: Constraint) -> str:
    """The text with an editor's line endings undone, in a way that matches if there is one."""
    lines = re.sub(r"\r\n?", "\n", saved)
    if isinstance(constraint, JsonSchema):
        return lines.rstrip(" \t\n")
    rows = lines.split("\n")
    filled = [at for at, row in enumerate(rows) if row.strip(" \t")] or [0]
    bare, core = ("\n".join(rows[first : filled[-1] + 1]) for first in (0, filled[0]))
    readings = [bare, bare + "\n", saved, lines, core, core + "\n"]
    return next(filter(constraint.matches, dict.fromkeys(readings)), bare)
