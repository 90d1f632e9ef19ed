"""Constraints: languages, with no tokenizer."""

from .base import Constraint
from .compiling import compile
from .notation import Gbnf, Lark
from .quote import Quote, Span
from .regular import Choice, Regex
from .schema import AS_MEANT, JsonSchema, as_constraint
from .text import Text, Token

__all__ = [
    "AS_MEANT",
    "Choice",
    "Constraint",
    "Gbnf",
    "JsonSchema",
    "Lark",
    "Quote",
    "Regex",
    "Span",
    "Text",
    "Token",
    "as_constraint",
    "compile",
]
