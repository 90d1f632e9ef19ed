"""Holes: what may be written at one place in a prompt, and where the writing ends."""

from .cursor import Cursor
from .hole import Hole, Stops, make_hole
from .kinds import Kind, kind_of

__all__ = ["Cursor", "Hole", "Kind", "Stops", "kind_of", "make_hole"]
