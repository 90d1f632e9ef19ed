"""Constraints for tool calls, made by composing the other constraints."""

from .tags import StructuralTag
from .tool import ToolCall
from .tools import Tools

__all__ = ["StructuralTag", "ToolCall", "Tools"]
