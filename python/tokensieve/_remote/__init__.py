"""Models behind an OpenAI-compatible API, which give text but no logits."""

from .model import OpenAIModel
from .reply import Completion

__all__ = ["Completion", "OpenAIModel"]
