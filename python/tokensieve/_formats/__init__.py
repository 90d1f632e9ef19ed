"""How a model's chats are written: its template, and the format of its replies."""

from .format import ChatFormat, NoCallsError, with_hermes_calls
from .sources import template_of

__all__ = ["ChatFormat", "NoCallsError", "template_of", "with_hermes_calls"]
