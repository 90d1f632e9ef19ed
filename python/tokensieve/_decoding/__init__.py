"""Our own decoding loop, in which a constraint removes work."""

from .classify import Classification, classify
from .generate import generate, generate_many
from .row import Generation
from .stream import Delta, stream

__all__ = [
    "Classification",
    "Delta",
    "Generation",
    "classify",
    "generate",
    "generate_many",
    "stream",
]
