"""Holes: what may be written at one place, and where the writing ends, with no tokenizer."""

from .hole import Hole, make_hole
from .kinds import Kind, kind_of
from .stops import Stops

__all__ = ["Hole", "Kind", "Stops", "kind_of", "make_hole"]
