"""Models of the transformers library."""

from ..._extras import needs_transformers

with needs_transformers("a transformers model"):
    from .loading import load
    from .model import TransformersModel

__all__ = ["TransformersModel", "load"]
