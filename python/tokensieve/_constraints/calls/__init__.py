"""Constraints for tool calls. The engine makes and reads them; this adds what is Python's."""

from .reader import ReplyReader
from .reply import Reply, ToolCall
from .tags import StructuralTag
from .tools import Tools

__all__ = ["Reply", "ReplyReader", "StructuralTag", "ToolCall", "Tools"]
