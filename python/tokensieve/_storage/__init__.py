"""Saved indexes and pickles.

Only sources are stored, never the engine's tables, so the engine is free to change. Invariant:
whatever a release has written, every later release reads. `tests/storage` holds samples.
"""

from .files import load, save
from .pickles import reduce_constraint, reduce_index, reduce_matcher, reduce_vocabulary, restore

__all__ = [
    "load",
    "reduce_constraint",
    "reduce_index",
    "reduce_matcher",
    "reduce_vocabulary",
    "restore",
    "save",
]
