"""The tools that `--tools` names."""

import inspect
from pathlib import Path
from types import ModuleType
from typing import Any

from .._constraints.calls import Tools
from .._display import brief
from .._errors import ConstraintError
from .console import UsageError, needing
from .files import read_text
from .objects import load_module, load_object


def read_tools(names: list[str]) -> list[object]:
    """Functions, classes and definitions. Any fault is reported with the name that gave it."""
    tools: list[object] = []
    for name in names:
        try:
            with needing("a Python function as a tool", "pydantic"):
                tools += _read(name)
        except (ConstraintError, TypeError) as error:
            raise UsageError(f"cannot use {brief(name)} as tools: {error}") from None
    return tools


def _read(name: str) -> list[object]:
    if name.lower().endswith(".json"):
        return list(Tools(read_text(Path(name)))._tools.values())
    is_module = name.endswith(".py") or ":" not in name
    found = load_module(name) if is_module else load_object(name)
    if isinstance(found, ModuleType) and not (found := _functions_of(found)):
        raise UsageError(f"{brief(name)} defines no public function")
    listed: Any = [found] if callable(found) else found
    ready = listed if isinstance(listed, Tools) else Tools(listed)
    return list(ready._tools.values())


def _functions_of(module: ModuleType) -> list[object]:
    """Those in `__all__`, or else its own public ones: what it only imports is never a tool."""
    if hasattr(module, "__all__"):
        return list(filter(callable, (getattr(module, name, None) for name in module.__all__)))
    public = (value for name, value in vars(module).items() if not name.startswith("_"))
    functions = (value for value in public if callable(value) and not inspect.isclass(value))
    own = (each for each in functions if getattr(each, "__module__", None) == module.__name__)
    return list({id(each): each for each in own}.values())
