"""Language models, as the decoders see them. Only `huggingface` imports torch."""

from .driver import Driver, driver_of
from .protocol import Message, Model, PromptLike
from .sampling import Sampling
from .seq import Seq
from .table import TableModel
from .usage import Usage

__all__ = [
    "Driver",
    "Message",
    "Model",
    "PromptLike",
    "Sampling",
    "Seq",
    "TableModel",
    "Usage",
    "driver_of",
]
