"""Fast, exact constrained decoding for language models."""

import importlib
from typing import TYPE_CHECKING

from . import _storage as _storage
from ._constraints import (
    Choice,
    Constraint,
    Gbnf,
    JsonSchema,
    Lark,
    Quote,
    Regex,
    Span,
    Text,
    Token,
    compile,
)
from ._errors import (
    BudgetError,
    CapabilityError,
    ConstraintError,
    Error,
    LimitError,
    NoValidOutput,
    PotentialError,
    RemoteError,
    ReplayError,
    StepLimitError,
    StorageError,
    VocabularyError,
)
from ._explanation import Explanation
from ._formats import ChatFormat
from ._masking import apply_mask
from ._native import Index, Matcher, fill_masks, get_limits, set_limits
from ._native import __version__ as __version__
from ._vocabulary import Vocabulary

# Names that need an extra stay out, so that a star import works with NumPy alone.
__all__ = [
    "BudgetError",
    "CapabilityError",
    "ChatFormat",
    "Choice",
    "Classification",
    "Constraint",
    "ConstraintError",
    "Decoder",
    "Delta",
    "Error",
    "Event",
    "Explanation",
    "Gbnf",
    "Generation",
    "Index",
    "IndexCache",
    "JsonSchema",
    "Lark",
    "LimitError",
    "Matcher",
    "Model",
    "NoValidOutput",
    "OpenAIModel",
    "Override",
    "Posterior",
    "Potential",
    "PotentialError",
    "Program",
    "Prompt",
    "Quote",
    "Regex",
    "RemoteError",
    "ReplayError",
    "Reply",
    "ReplyReader",
    "Result",
    "Seq",
    "Span",
    "StepLimitError",
    "StorageError",
    "StructuralTag",
    "TableModel",
    "Text",
    "Token",
    "ToolCall",
    "Tools",
    "Trace",
    "Usage",
    "Vocabulary",
    "VocabularyError",
    "achat",
    "apply_mask",
    "argmax",
    "asteer",
    "beam",
    "chat",
    "check",
    "classify",
    "classify_many",
    "compile",
    "fill_masks",
    "generate",
    "generate_each",
    "generate_many",
    "get_limits",
    "grammars",
    "kl_bound",
    "potential",
    "potentials",
    "program",
    "sample",
    "set_limits",
    "smc",
    "steer",
    "stream",
    "trace",
    "where",
]

# These are imported on first use, since they bring NumPy or torch with them.
_LAZY = {
    "_chat": "achat chat",
    "_constraints.calls": "Reply ReplyReader StructuralTag ToolCall Tools",
    "_decoding.trace": "Trace trace",
    "_decoding.classify": "Classification classify classify_many",
    "_decoding.doubt": "Override",
    "_decoding.generate": "generate generate_each generate_many",
    "_decoding.row": "Generation",
    "_decoding.stream": "Delta stream",
    "_hosts.transformers": "LogitsProcessor",
    "_models": "Model Seq TableModel Usage",
    "_models.huggingface": "TransformersModel load",
    "_programs": "Decoder Event Program Prompt Result argmax beam program sample smc",
    "_remote": "OpenAIModel",
    "_hosts.cache": "IndexCache",
    "_steering": "Posterior Potential asteer check kl_bound potential steer",
}

if TYPE_CHECKING:
    from . import grammars, potentials, where
    from . import lmql as lmql
    from ._chat import achat, chat
    from ._constraints.calls import Reply, ReplyReader, StructuralTag, ToolCall, Tools
    from ._decoding.classify import Classification, classify, classify_many
    from ._decoding.doubt import Override
    from ._decoding.generate import generate, generate_each, generate_many
    from ._decoding.generation import Generation
    from ._decoding.stream import Delta, stream
    from ._decoding.trace import Trace, trace
    from ._hosts.cache import IndexCache
    from ._hosts.transformers import LogitsProcessor as LogitsProcessor
    from ._models import Model, Seq, TableModel, Usage
    from ._models.huggingface import TransformersModel as TransformersModel
    from ._models.huggingface import load as load
    from ._programs.beam import beam
    from ._programs.decoder import Decoder
    from ._programs.paths import argmax, sample
    from ._programs.program import Program, program
    from ._programs.prompt import Prompt
    from ._programs.requests import Event
    from ._programs.result import Result
    from ._programs.smc import smc
    from ._remote import OpenAIModel
    from ._steering.posterior import Posterior, kl_bound
    from ._steering.potential import Potential, check, potential
    from ._steering.steer import asteer, steer
else:

    def __getattr__(name: str) -> object:
        if name in ("grammars", "lmql", "potentials", "where"):
            return importlib.import_module(f".{name}", __name__)
        for module, names in _LAZY.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
