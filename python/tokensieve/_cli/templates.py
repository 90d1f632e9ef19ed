"""Chat templates that a command names, and their variables."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from .._display import brief
from .._formats.sources import Found, template_of_gguf, template_of_pretrained
from .console import UsageError, needing
from .files import read_text, reading
from .model import reporting

_FILE_ENDINGS = (".jinja", ".jinja2", ".j2", ".json", ".txt")


def declare_variables(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--var",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        type=_variable,
        help="a variable of the chat template, as in enable_thinking=false; may be repeated",
    )


def read_template(name: str) -> tuple[Any, dict[str, Any]]:
    """The template in a file or of a model, and the special tokens that go with it."""
    source, variables = _found(name)
    if not source:
        raise UsageError(f"{brief(name)} has no chat template")
    return source, variables


def _found(name: str) -> Found:
    if name.lower().endswith(".gguf"):
        with reading(Path(name)):
            return template_of_gguf(name)
    if os.path.isdir(name) or not (
        name == "-" or os.path.exists(name) or name.lower().endswith(_FILE_ENDINGS)
    ):
        with reporting("load", name), needing("a model's template", "transformers"):
            return template_of_pretrained(name, {"trust_remote_code": False})
    text = read_text(Path(name))
    return _in_config(text, name) if name.lower().endswith(".json") else (text, {})


def _in_config(text: str, name: str) -> Found:
    """Reads a tokenizer_config.json."""
    try:
        config = json.loads(text)
        source = config.get("chat_template")
        if not isinstance(source, str | None):
            source = {each["name"]: each["template"] for each in source}
        tokens = {key: value for key, value in config.items() if key.endswith("_token")}
        tokens = {k: v["content"] if isinstance(v, dict) else v for k, v in tokens.items()}
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise UsageError(f"{brief(name)} is not the configuration of a tokenizer") from None
    return source, {key: value for key, value in tokens.items() if isinstance(value, str)}


def _variable(text: str) -> tuple[str, Any]:
    """The value is JSON, Jinja's `True` or `False`, or else a string."""
    name, sign, value = text.partition("=")
    if not sign or not name.isidentifier():
        raise argparse.ArgumentTypeError("expected NAME=VALUE")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except (RecursionError, ValueError):
        return name, value
