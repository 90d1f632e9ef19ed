"""One turn of a chat with tools, for any model."""

from .turn import achat, chat

__all__ = ["achat", "chat"]
