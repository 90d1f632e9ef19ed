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
    "Classification",
    "Constraint",
    "ConstraintError",
    "Delta",
    "Error",
    "Gbnf",
    "Generation",
    "Index",
    "JsonSchema",
    "Lark",
    "LimitError",
    "Matcher",
    "Model",
    "NoValidOutput",
    "Regex",
    "Seq",
    "StepLimitError",
    "StructuralTag",
    "TableModel",
    "Text",
    "Token",
    "ToolCall",
    "Tools",
    "Usage",
    "Vocabulary",
    "VocabularyError",
    "apply_mask",
    "classify",
    "compile",
    "fill_masks",
    "generate",
    "generate_many",
    "grammars",
    "stream",
]

# These are imported on first use, since they bring NumPy or torch with them.
_LAZY = {
    "_constraints.calls": "StructuralTag ToolCall Tools",
    "_decoding": "Classification Delta Generation classify generate generate_many stream",
    "_integrations.transformers": "LogitsProcessor",
    "_models": "Model Seq TableModel Usage",
    "_models.huggingface": "TransformersModel load",
}

if TYPE_CHECKING:
    from . import grammars
    from ._constraints.calls import StructuralTag, ToolCall, Tools
    from ._decoding.classify import Classification, classify
    from ._decoding.generate import generate, generate_many
    from ._decoding.row import Generation
    from ._decoding.stream import Delta, stream
    from ._integrations.transformers import LogitsProcessor as LogitsProcessor
    from ._models import Model, Seq, TableModel, Usage
    from ._models.huggingface import TransformersModel as TransformersModel
    from ._models.huggingface import load as load
else:

    def __getattr__(name: str) -> object:
        if name == "grammars":
            return importlib.import_module(".grammars", __name__)
        for module, names in _LAZY.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
