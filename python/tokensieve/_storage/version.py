"""The version of the stored formats."""

from .._errors import StorageError
from .._native import __version__

VERSION = 2
"""Goes up whenever a release writes what the one before could not read, or a default changes."""


def check_version(version: int, subject: str) -> None:
    if version > VERSION:
        raise StorageError(
            f"{subject} is in format version {version}, from a newer release; tokensieve "
            f"{__version__} reads up to version {VERSION}, so upgrade it"
        )
    if version < 1:
        raise StorageError(f"{subject} is damaged: there is no format version {version}")
