"""Models behind an OpenAI-compatible API, which give text but no logits."""

from .model import Completion, OpenAIModel

__all__ = ["Completion", "OpenAIModel"]
