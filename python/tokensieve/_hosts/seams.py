"""Checks that a server has the interfaces that an adapter was written for, whatever its version."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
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
    """Raises unless `ours` has the parameters of the method that it overrides."""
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


def wrap(owner: Any, name: str, around: Callable[..., Any], *keywords: str) -> None:
    """Replaces a function of `owner` by `around`, which gets it before its own arguments.

    Raises unless it has the other parameters of `around`, and those `keywords`.
    """
    theirs = inspect.getattr_static(owner, name)
    function = getattr(theirs, "__func__", theirs)
    _, *ours = inspect.signature(around).parameters.values()
    named = [each.name for each in ours if each.kind is each.POSITIONAL_OR_KEYWORD]
    found = list(inspect.signature(function).parameters)
    compared = found if len(named) == len(ours) else found[: len(named)]
    if compared != named or not set(keywords) <= set(found):
        expected = ", ".join([*named, *keywords])
        raise Mismatch(f"{owner.__name__}.{name} takes ({', '.join(found)}), not ({expected})")

    @wraps(function)
    def wrapper(*args: Any, **options: Any) -> Any:
        return around(function, *args, **options)

    setattr(owner, name, classmethod(wrapper) if isinstance(theirs, classmethod) else wrapper)


def check_names(theirs: type, *names: str) -> None:
    """Raises unless instances have these methods, fields, or attributes that `__init__` sets."""
    known = set(dir(theirs))
    for kind in theirs.__mro__:
        known.update(inspect.get_annotations(kind))
        if inspect.isfunction(start := inspect.unwrap(vars(kind).get("__init__", object))):
            known.update(start.__code__.co_names)
    if missing := [name for name in names if name not in known]:
        raise Mismatch(f"{theirs.__name__} lacks {', '.join(missing)}")


def _parameters(function: Callable[..., Any]) -> list[str]:
    return [name for name in inspect.signature(function).parameters if name != "self"]
