"""Fast, exact constrained decoding for language models."""

import importlib
from typing import TYPE_CHECKING

from ._constraints import (
    Choice,
    Constraint,
    Gbnf,
    JsonSchema,
    Lark,
    Regex,
    Text,
    Token,
    compile,
)
from ._errors import (
    BudgetError,
    ConstraintError,
    Error,
    LimitError,
    NoValidOutput,
    StepLimitError,
    VocabularyError,
)
from ._masking import apply_mask
from ._native import Index, Matcher, fill_masks
from ._native import __version__ as __version__
from ._vocabulary import Vocabulary

# Names that need an extra stay out, so that a star import works with NumPy alone.
__all__ = [
    "BudgetError",
    "Choice",
    "Constraint",
    "ConstraintError",
    "Error",
    "Gbnf",
    "Index",
    "JsonSchema",
    "Lark",
    "LimitError",
    "Matcher",
    "NoValidOutput",
    "Regex",
    "StepLimitError",
    "StructuralTag",
    "Text",
    "Token",
    "ToolCall",
    "Tools",
    "Vocabulary",
    "VocabularyError",
    "apply_mask",
    "compile",
    "fill_masks",
    "grammars",
]

_LAZY = {
    "_constraints.calls": "StructuralTag ToolCall Tools",
    "_integrations.transformers": "LogitsProcessor",
}

if TYPE_CHECKING:
    from . import grammars
    from ._constraints.calls import StructuralTag, ToolCall, Tools
    from ._integrations.transformers import LogitsProcessor as LogitsProcessor
else:

    def __getattr__(name: str) -> object:
        if name == "grammars":
            return importlib.import_module(".grammars", __name__)
        for module, names in _LAZY.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
