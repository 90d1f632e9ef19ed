"""How a model's chats are written: its template, and the format of its replies."""

from .format import ChatFormat

__all__ = ["ChatFormat"]
