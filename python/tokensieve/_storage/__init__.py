"""Saved indexes and pickles.

Only sources are stored, never the engine's tables, so the engine is free to change. Invariant:
whatever a release has written, every later release reads. `tests/storage` holds samples.

The classes that are stored know nothing of this package. It gives them their methods here.
"""

from .._constraints import Constraint
from .._native import Index, Matcher
from .._vocabulary import Vocabulary
from .files import load, save
from .pickles import reduce_constraint, reduce_index, reduce_matcher, reduce_vocabulary, restore

__all__ = ["restore"]

for _kind, _name, _method in (
    (Constraint, "__reduce__", reduce_constraint),
    (Vocabulary, "__reduce__", reduce_vocabulary),
    (Matcher, "__reduce__", reduce_matcher),
    (Index, "__reduce__", reduce_index),
    (Index, "save", save),
    (Index, "load", staticmethod(load)),
):
    setattr(_kind, _name, _method)
