"""Saved indexes and pickles.

Only sources are stored, never the engine's tables, so the engine is free to change. Invariant:
whatever a release has written, every later release reads. `tests/storage` holds samples.

The classes that are stored know nothing of this package, which gives them their methods. Its
modules are imported on first use, to keep `import tokensieve` quick.
"""

import os
from typing import Any

from .._constraints import Constraint
from .._native import Index, Matcher
from .._vocabulary import Vocabulary


def restore(version: int, kind: str, *data: Any) -> object:
    """Makes a pickled object again. Pickles name this function, so it never moves."""
    from .pickles import restored

    return restored(version, kind, *data)


def _reduce(self: Constraint | Vocabulary | Index | Matcher) -> tuple[Any, ...]:
    from .pickles import reduced

    arguments, state = reduced(self)
    return (restore, arguments) if state is None else (restore, arguments, state)


def save(self: Index, path: str | os.PathLike[str]) -> None:
    """Writes the index to a file, which is replaced whole or not at all. Limits are not stored."""
    from .files import write

    write(self, path)


def load(path: str | os.PathLike[str], vocab: Vocabulary) -> Index:
    """Reads what `save` wrote, in this release or an earlier one. No code in the file is run.

    Raises `StorageError` if the file is damaged or from a newer release, and `VocabularyError`
    if it was saved with another vocabulary.
    """
    from .files import read

    return read(path, vocab)


for _kind in (Constraint, Vocabulary, Index, Matcher):
    _kind.__reduce__ = _reduce  # type: ignore[assignment, method-assign]
Index.save, Index.load = save, staticmethod(load)  # type: ignore[assignment, method-assign]
