"""The options that name a constraint."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .._constraints import Choice, Constraint, Gbnf, JsonSchema, Lark, Regex
from .console import UsageError, note

_T = TypeVar("_T")


def declare(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("constraint (one is required)")
    options = group.add_mutually_exclusive_group(required=True)
    options.add_argument("--schema", metavar="FILE", type=Path, help="a JSON Schema file")
    options.add_argument("--regex", metavar="PATTERN", help="a pattern for the whole text")
    options.add_argument("--lark", metavar="FILE", type=Path, help="a Lark grammar")
    options.add_argument("--gbnf", metavar="FILE", type=Path, help="a GBNF grammar")
    options.add_argument("--choice", metavar="TEXT", nargs="+", help="the only texts allowed")


def read(arguments: argparse.Namespace) -> Constraint:
    """Builds the constraint and prints its warnings."""
    constraint: Constraint
    if arguments.schema is not None:
        constraint = JsonSchema(read_json_text(arguments.schema))
    elif arguments.lark is not None:
        constraint = _from_file(Lark.from_file, arguments.lark)
    elif arguments.gbnf is not None:
        constraint = _from_file(Gbnf.from_file, arguments.gbnf)
    elif arguments.regex is not None:
        constraint = Regex(arguments.regex)
    else:
        constraint = Choice(arguments.choice)
    for warning in constraint.warnings:
        note("warning", warning)
    return constraint


def read_json_text(path: Path, errors: str = "strict") -> str:
    def decode(path: Path) -> str:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data), errors)

    return _from_file(decode, path)


def _from_file(load: Callable[[Path], _T], path: Path) -> _T:
    try:
        return load(path)
    except OSError as error:
        raise UsageError(f"cannot read {str(path)[:200]}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 at byte {error.start}; save it as UTF-8") from None
