"""The options that name a constraint."""

import argparse
import hashlib
import re
from decimal import Decimal
from pathlib import Path

from .._constraints import AS_MEANT, Choice, Constraint, Gbnf, JsonSchema, Lark, Quote, Regex
from .._constraints.json_text import from_json, to_json
from .._constraints.schema import is_type
from .._display import brief, printable
from .console import UsageError, needing, note
from .files import read_text, reading
from .objects import load_object
from .schemas import read_schema

_DEFINING = ("schema", "pattern", "options", "text", "property_order", "whitespace", "nullable")


def declare(
    parser: argparse.ArgumentParser, whitespace: str = "flexible"
) -> argparse._MutuallyExclusiveGroup:
    """Returns the options of which exactly one is required."""
    group = parser.add_argument_group("constraint (one is required)")
    options = group.add_mutually_exclusive_group(required=True)
    options.add_argument(
        "--schema", metavar="FILE", type=Path, help="a JSON Schema, in JSON or YAML"
    )
    options.add_argument(
        "--type", metavar="MODULE:CLASS", help="a Python type, such as a Pydantic model"
    )
    options.add_argument("--regex", metavar="PATTERN", help="a pattern for the whole text")
    options.add_argument("--lark", metavar="FILE", type=Path, help="a Lark grammar")
    options.add_argument("--gbnf", metavar="FILE", type=Path, help="a GBNF grammar")
    options.add_argument("--choice", metavar="TEXT", nargs="+", help="the only texts allowed")
    options.add_argument("--quote", metavar="FILE", type=Path, help="a text to quote a passage of")
    group = parser.add_argument_group("for a schema or a type")
    group.add_argument(
        "--property-order",
        choices=("schema", "required", "any"),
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
    return options


def check_input(arguments: argparse.Namespace, other: Path | None, name: str) -> None:
    """Refuses standard input for both the constraint and the `other` file."""
    if other == (arguments.schema or arguments.quote) == Path("-"):
        own = "schema" if arguments.schema else "source"
        raise UsageError(f"standard input can hold the {own} or the {name}, but not both")


def read(arguments: argparse.Namespace) -> Constraint:
    """Builds the constraint and prints its warnings."""
    constraint: Constraint
    layout = {"property_order": arguments.property_order, "whitespace": arguments.whitespace}
    if arguments.schema is not None:
        options = {} if arguments.as_specified else AS_MEANT
        constraint = read_schema(arguments.schema, **layout, **options)
    elif arguments.type is not None:
        with needing("--type", "pydantic"):
            from .._constraints import types  # noqa: F401
        if not is_type(annotation := load_object(arguments.type)):
            raise UsageError(f"{brief(arguments.type)} is not a type, but {brief(annotation)}")
        constraint = JsonSchema(annotation, **layout)
    elif arguments.lark is not None:
        with reading(arguments.lark):
            constraint = Lark.from_file(arguments.lark)
    elif arguments.gbnf is not None:
        with reading(arguments.gbnf):
            constraint = Gbnf.from_file(arguments.gbnf)
    elif arguments.regex is not None:
        constraint = Regex(arguments.regex)
    elif arguments.quote is not None:
        constraint = Quote(re.sub(r"\r\n?", "\n", read_text(arguments.quote)).strip("\n"))
    else:
        constraint = Choice(arguments.choice)
    for warning in constraint.warnings:
        note("warning", printable(warning))
    return constraint


def identity_of(constraint: Constraint) -> str:
    """What tells one constraint from another, however its files were saved.

    Jobs store it, so it must stay the same from release to release.
    """
    fields = constraint._plain_fields()
    source = {name: fields[name] for name in _DEFINING if name in fields}
    if "text" in source:
        source["text"] = [line.rstrip() for line in source["text"].splitlines() if line.strip()]
    if "schema" in source:
        documents = {"": source["schema"], **(fields["resources"] or {})}
        source["schema"] = {uri: from_json(text, Decimal) for uri, text in documents.items()}
    if "source" in fields:
        source |= fields
    if "formats" in fields:
        source["formats"] = {name: identity_of(it) for name, it in fields["formats"].items()}
    return hashlib.sha256(to_json([type(constraint).__name__, source]).encode()).hexdigest()
