"""What a run asks of a decoder."""

import operator
from collections.abc import AsyncGenerator

from .._errors import CapabilityError
from .branch import Branch
from .remote import RemoteSpace
from .tokens import TokenSpace

DEAD_END = "no token that the model can write is allowed"

Search = AsyncGenerator[list[Branch], None]
"""Gives the branches that may yet lead to a result, after each step; at last, the results."""


class Decoder:
    """A way to choose among a program's branches: `argmax`, `sample`, `beam` or `smc`."""

    __module__ = "tokensieve"

    seed: int | None = None
    _needs_weights = True

    @property
    def _is_forking(self) -> bool:
        """Whether the program may be run again."""
        return True

    def _search(self, space: TokenSpace) -> Search:
        raise NotImplementedError

    def _search_remote(self, space: RemoteSpace) -> Search:
        raise CapabilityError(
            f"{type(self).__name__.lower()} needs token probabilities, which a remote model does "
            "not give; use argmax or sample"
        )

    def _kept(self, results: list[Branch]) -> int:
        """How many of the run's tokens are not counted as discarded."""
        return results[0].length


def at_least(least: int, name: str, value: int) -> None:
    if operator.index(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
