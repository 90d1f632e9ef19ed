"""Pydantic's validator for a type, built once."""

import sys
import types
import typing
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from functools import cache
from typing import Any

import typing_extensions
from pydantic import (
    GetCoreSchemaHandler,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    TypeAdapter,
)
from pydantic_core import SchemaError

from ..._caches import constraint_cache
from ..._display import brief
from ..._errors import ConstraintError

_BACKPORTS: ContextVar[Callable[[Any], Any] | None] = ContextVar("backports", default=None)
"""While this thread builds a validator: the backport of each `typing.TypedDict`."""


def adapter_for(tp: object) -> TypeAdapter[Any]:
    """Raises `ConstraintError` if Pydantic cannot validate `tp`."""
    try:
        hash(tp)
    except TypeError:
        return _build(tp)
    # Unions in different orders are equal, yet may parse differently. Their reprs differ.
    return _cached(tp, repr(tp))


@constraint_cache(256)
def _cached(tp: Hashable, _spelling: str) -> TypeAdapter[Any]:
    return _build(tp)


def _build(tp: Any) -> TypeAdapter[Any]:
    building = _BACKPORTS.set(cache(_backport))
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(tp)
        # This finishes a deferred build, or reports the name that is still undefined.
        adapter.rebuild()
        return adapter
    except (PydanticUserError, PydanticUndefinedAnnotation, SchemaError, TypeError) as error:
        reason = " ".join(str(error).partition("\n\n")[0].split())[:400]
        raise ConstraintError(f"Pydantic cannot validate {brief(tp)}: {reason}") from error
    finally:
        _BACKPORTS.reset(building)


class _BackportHook:
    """Before Python 3.12, Pydantic turns `typing.TypedDict` away because such a class forgets its
    bases. Its fields are complete, so in our builds it describes itself by a backport.

    Only Pydantic can tell which of them a type reaches, through forward references and aliases.
    So this stands on their metaclass, where it changes no class and shows to no other caller.
    """

    def __get__(self, cls: type | None, metaclass: type) -> Callable[..., Any]:
        if (backports := _BACKPORTS.get()) is None:
            raise AttributeError("__get_pydantic_core_schema__")

        def describe(source: Any, handler: GetCoreSchemaHandler) -> Any:
            backport, arguments = backports(cls), typing.get_args(source)
            return handler.generate_schema(backport[arguments] if arguments else backport)

        return describe


if sys.version_info < (3, 12):

    class _Standard(typing.TypedDict):
        pass

    type(_Standard).__get_pydantic_core_schema__ = _BackportHook()  # type: ignore[attr-defined]


def _backport(cls: Any) -> Any:
    body = {k: v for k, v in vars(cls).items() if k not in ("__dict__", "__weakref__")}
    bases: Any = (typing_extensions.TypedDict,)
    if parameters := getattr(cls, "__parameters__", ()):
        bases += (typing.Generic[parameters],)  # type: ignore[index]
    backport: Any = types.new_class(cls.__name__, bases, exec_body=lambda names: names.update(body))
    backport.__required_keys__ = cls.__required_keys__
    return backport
