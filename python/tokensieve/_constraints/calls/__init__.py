"""Constraints for tool calls. The engine makes and reads them; this adds what is Python's."""

from .tags import StructuralTag
from .tool import ToolCall
from .tools import Tools

__all__ = ["StructuralTag", "ToolCall", "Tools"]
