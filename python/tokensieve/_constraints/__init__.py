"""Constraints: languages, with no tokenizer."""

from .base import Constraint
from .compiling import as_constraint, compile
from .regular import Choice, Regex
from .schema import JsonSchema

__all__ = ["Choice", "Constraint", "JsonSchema", "Regex", "as_constraint", "compile"]
