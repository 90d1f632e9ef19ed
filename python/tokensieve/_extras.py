"""Telling the user which extra to install when an optional import fails."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_transformers(feature: str) -> Iterator[None]:
    """Wraps the imports of torch and transformers that `feature` makes."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{feature} needs {error.name}: pip install 'tokensieve[transformers]'", name=error.name
        ) from error
