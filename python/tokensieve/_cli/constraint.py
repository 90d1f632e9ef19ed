"""The options that name a constraint."""

import argparse
from pathlib import Path

from .._constraints import AS_MEANT, Choice, Constraint, Gbnf, JsonSchema, Lark, Regex
from .._display import printable
from .console import needing, note
from .files import read_text, reading


def declare(parser: argparse.ArgumentParser, whitespace: str = "flexible") -> None:
    group = parser.add_argument_group("constraint (one is required)")
    options = group.add_mutually_exclusive_group(required=True)
    options.add_argument(
        "--schema", metavar="FILE", type=Path, help="a JSON Schema, in JSON or YAML"
    )
    options.add_argument("--regex", metavar="PATTERN", help="a pattern for the whole text")
    options.add_argument("--lark", metavar="FILE", type=Path, help="a Lark grammar")
    options.add_argument("--gbnf", metavar="FILE", type=Path, help="a GBNF grammar")
    options.add_argument("--choice", metavar="TEXT", nargs="+", help="the only texts allowed")
    group = parser.add_argument_group("for a schema")
    group.add_argument(
        "--property-order",
        choices=("schema", "any"),
        default="schema",
        help="the order of an object's keys (default: %(default)s)",
    )
    group.add_argument(
        "--whitespace",
        choices=("flexible", "compact", "spaced", "any"),
        default=whitespace,
        help="what may stand between the parts of a value (default: %(default)s)",
    )
    group.add_argument(
        "--as-specified",
        action="store_true",
        help="follow the specification: allow keys that are not listed, and ignore nullable",
    )


def read(arguments: argparse.Namespace) -> Constraint:
    """Builds the constraint and prints its warnings."""
    constraint: Constraint
    if arguments.schema is not None:
        text, options = _schema_text(arguments.schema), {} if arguments.as_specified else AS_MEANT
        constraint = JsonSchema(text, arguments.property_order, arguments.whitespace, **options)
    elif arguments.lark is not None:
        with reading(arguments.lark):
            constraint = Lark.from_file(arguments.lark)
    elif arguments.gbnf is not None:
        with reading(arguments.gbnf):
            constraint = Gbnf.from_file(arguments.gbnf)
    elif arguments.regex is not None:
        constraint = Regex(arguments.regex)
    else:
        constraint = Choice(arguments.choice)
    for warning in constraint.warnings:
        note("warning", printable(warning))
    return constraint


def _schema_text(path: Path) -> str:
    text = read_text(path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return text
    with needing("a schema in YAML", "yaml"):
        from .yaml import yaml_as_json
    return yaml_as_json(text)
