"""Telling the user which extra to install when an optional import fails."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


def needs_transformers(feature: str) -> AbstractContextManager[None]:
    """Wraps the imports of torch and transformers that `feature` makes."""
    return needs_extra(feature, "transformers")


@contextmanager
def needs_extra(feature: str, extra: str) -> Iterator[None]:
    """Wraps the imports that `feature` makes of the packages in `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{feature} needs {error.name}: in a clone of tokensieve, pip install '.[{extra}]'",
            name=error.name,
        ) from error
