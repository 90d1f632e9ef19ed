"""The user's own Python objects, named as `module:name` or `file.py:name`."""

import functools
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from .._display import brief, clipped, printable
from .console import UsageError


def load_module(name: str) -> ModuleType:
    """The module with that name, or in that file. Importing it runs its code."""
    folder, module = "", name
    if is_file := name.endswith(".py"):
        if not os.path.isfile(name):
            raise UsageError(f"cannot import {brief(name)}: there is no such file")
        folder, module = os.path.split(name.removesuffix(".py"))
    # Python looks in the working folder for `python -m`, but not for an installed command.
    sys.path.insert(0, os.path.abspath(folder))
    with _importing(name):
        found = importlib.import_module(module)
    if is_file and not os.path.samefile(getattr(found, "__file__", None) or os.curdir, name):
        raise UsageError(f"cannot import {brief(name)}: another module has its name; rename it")
    return found


def load_object(name: str) -> object:
    module, _, attributes = name.rpartition(":")
    if not (module and attributes):
        raise UsageError(f"expected MODULE:NAME, as in shop.models:Receipt, not {brief(name)}")
    found = load_module(module)
    with _importing(name):
        return functools.reduce(getattr, attributes.split("."), found)


@contextmanager
def _importing(name: str) -> Iterator[None]:
    try:
        yield
    # The module's own code raises what it likes.
    except Exception as error:
        reason = clipped(printable(f"{type(error).__name__}: {error}"), 500)
        raise UsageError(f"cannot import {brief(name)}: {reason}") from None
