"""What users give a query: tools, decorators for holes, and operators for `where`."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from .._programs.history import running
from .._programs.requests import Call

T = TypeVar("T")
P = ParamSpec("P")

OPERATORS: dict[str, type] = {}


def tool(fn: Callable[P, T]) -> Callable[P, T]:
    """Makes a function run once for each distinct history, however often a query is replayed."""
    if inspect.iscoroutinefunction(fn):
        # An awaited call is logged anyway.
        return cast("Callable[P, T]", fn)

    @wraps(fn)
    def logged(*args: P.args, **kwargs: P.kwargs) -> T:
        prompt, outer = running.get(), running.set(None)
        try:
            return (
                fn(*args, **kwargs) if prompt is None else prompt._call_now(Call(fn, args, kwargs))
            )
        finally:
            running.reset(outer)

    return logged


class Node:
    """The base of an operator for `where`."""

    __module__ = "tokensieve.lmql"

    def __init__(self, predecessors: Sequence[object] = ()) -> None:
        self.predecessors = predecessors

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Whether the operands pass so far; None if it is too early to say."""
        raise NotImplementedError

    def final(self, args: Sequence[str], **kwargs: Any) -> str:
        """Gives "fin" if `forward`'s `result` holds however the text goes on."""
        return "fin" if all(arg == "fin" for arg in args) else "var"


def LMQLOp(names: str | Sequence[str]) -> Callable[[type[T]], type[T]]:
    """Makes a `Node` known to every query's `where` under one name or several."""

    def register(kind: type[T]) -> type[T]:
        OPERATORS.update(dict.fromkeys([names] if isinstance(names, str) else names, kind))
        return kind

    return register


class decorators:
    """Decorators for holes, as in `[@f X]`. A plain function runs after the hole."""

    __module__ = "tokensieve.lmql"

    class LMQLDecorator:
        """A decorator with any of the three stages."""

        def pre(self, variable: Any, context: Any) -> Any:
            """Returns `variable`, or else a value to use instead of generating one."""
            return variable

        def stream(self, value: str, context: Any) -> Any:
            """Sees the text of each candidate, as it grows."""

        def post(self, value: Any, text: str, context: Any) -> Any:
            """Returns None, a new value, or a new value and its text in the prompt."""

    @staticmethod
    def pre(fn: Callable[[Any, Any], Any]) -> "decorators.LMQLDecorator":
        """Makes a decorator of `fn(variable, context)`."""
        return _staged("pre", fn)

    @staticmethod
    def streaming(fn: Callable[[str, Any], Any]) -> "decorators.LMQLDecorator":
        """Makes a decorator of `fn(value, context)`."""
        return _staged("stream", fn)


def _staged(stage: str, fn: Callable[..., Any]) -> decorators.LMQLDecorator:
    decorator = decorators.LMQLDecorator()
    setattr(decorator, stage, fn)
    return decorator


def as_decorator(source: Any) -> decorators.LMQLDecorator:
    if isinstance(source, decorators.LMQLDecorator):
        return source
    try:
        inspect.signature(source).bind(None)
    except TypeError:
        return _staged("post", source)
    # Some built-in functions have no signature.
    except ValueError:
        pass
    return _staged("post", lambda value, _text, _context: source(value))


def streams(decorator: decorators.LMQLDecorator) -> bool:
    return getattr(decorator.stream, "__func__", None) is not decorators.LMQLDecorator.stream
