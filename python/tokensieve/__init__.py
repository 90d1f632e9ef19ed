"""Fast, exact constrained decoding for language models."""

import importlib
from typing import TYPE_CHECKING

from ._constraints import Choice, Constraint, JsonSchema, Regex, compile
from ._errors import (
    BudgetError,
    ConstraintError,
    Error,
    LimitError,
    NoValidOutput,
    PotentialError,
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
    "Generation",
    "Index",
    "JsonSchema",
    "LimitError",
    "Matcher",
    "Model",
    "NoValidOutput",
    "Posterior",
    "Potential",
    "PotentialError",
    "Regex",
    "Seq",
    "StepLimitError",
    "TableModel",
    "Usage",
    "Vocabulary",
    "VocabularyError",
    "apply_mask",
    "asteer",
    "check",
    "classify",
    "compile",
    "fill_masks",
    "generate",
    "generate_many",
    "kl_bound",
    "potential",
    "potentials",
    "steer",
    "stream",
]

# These are imported on first use, since they bring NumPy or torch with them.
_LAZY = {
    "_decoding": "Classification Delta Generation classify generate generate_many stream",
    "_integrations.transformers": "LogitsProcessor",
    "_models": "Model Seq TableModel Usage",
    "_models.huggingface": "TransformersModel load",
    "_steering": "Posterior Potential asteer check kl_bound potential steer",
}

if TYPE_CHECKING:
    from . import potentials
    from ._decoding.classify import Classification, classify
    from ._decoding.generate import generate, generate_many
    from ._decoding.row import Generation
    from ._decoding.stream import Delta, stream
    from ._integrations.transformers import LogitsProcessor as LogitsProcessor
    from ._models import Model, Seq, TableModel, Usage
    from ._models.huggingface import TransformersModel as TransformersModel
    from ._models.huggingface import load as load
    from ._steering.bound import kl_bound
    from ._steering.posterior import Posterior
    from ._steering.potential import Potential, check, potential
    from ._steering.steer import asteer, steer
else:

    def __getattr__(name: str) -> object:
        if name == "potentials":
            return importlib.import_module(".potentials", __name__)
        for module, names in _LAZY.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
