"""Checks that a server has the interfaces that an adapter was written for, whatever its version."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._errors import Error


class Mismatch(Exception):
    """A part of the server differs from what the adapter expects."""


@contextmanager
def adapting(server: str, tested: str, way_out: str) -> Iterator[None]:
    """Around the import of an adapter: stops the start-up with what differs, and what to do."""
    try:
        yield
    except (ImportError, AttributeError, Mismatch) as error:
        raise Error(
            f"tokensieve does not fit this {server}: {error}. "
            f"Install {server} {tested}, or {way_out}"
        ) from error


def check_function(ours: Callable[..., Any], theirs: Callable[..., Any]) -> None:
    """Raises unless `ours` has the parameters of the function that it replaces."""
    if _parameters(ours) != _parameters(theirs):
        found, expected = (", ".join(_parameters(function)) for function in (theirs, ours))
        raise Mismatch(f"{theirs.__qualname__} takes ({found}), not ({expected})")


def check_subclass(ours: type, theirs: type) -> None:
    """Raises unless `ours` has all that `theirs` asks for, and overrides like with like."""
    if missing := sorted(getattr(ours, "__abstractmethods__", ())):
        raise Mismatch(f"{theirs.__name__} asks for {', '.join(missing)}")
    for name, method in inspect.getmembers(theirs, inspect.isroutine):
        if not name.startswith("_"):
            check_function(getattr(ours, name), method)


def _parameters(function: Callable[..., Any]) -> list[str]:
    return [name for name in inspect.signature(function).parameters if name != "self"]
