"""Pydantic's validator for a type, built once."""

import threading
import types
import typing
from collections.abc import Hashable
from functools import cache, lru_cache
from typing import Any

import typing_extensions
from pydantic import (
    GetCoreSchemaHandler,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    TypeAdapter,
)
from pydantic_core import SchemaError

from ..._display import brief
from ..._errors import ConstraintError

_HOOK = "__get_pydantic_core_schema__"
_HOOKING = threading.Lock()


def adapter_for(tp: object) -> TypeAdapter[Any]:
    """Raises `ConstraintError` if Pydantic cannot validate `tp`."""
    try:
        hash(tp)
    except TypeError:
        return _checked(tp)
    # Unions in different orders are equal, yet may parse differently. Their reprs differ.
    return _cached(tp, repr(tp))


@lru_cache(maxsize=256)
def _cached(tp: Hashable, _spelling: str) -> TypeAdapter[Any]:
    return _checked(tp)


def _checked(tp: object) -> TypeAdapter[Any]:
    try:
        try:
            return _build(tp)
        except PydanticUserError as error:
            if error.code != "typed-dict-version":
                raise
        return _build_with_standard_typed_dicts(tp)
    except (PydanticUserError, PydanticUndefinedAnnotation, SchemaError, TypeError) as error:
        reason = " ".join(str(error).partition("\n\n")[0].split())[:400]
        raise ConstraintError(f"Pydantic cannot validate {brief(tp)}: {reason}") from error


def _build(tp: Any) -> TypeAdapter[Any]:
    adapter: TypeAdapter[Any] = TypeAdapter(tp)
    # This finishes a deferred build, or reports the name that is still undefined.
    adapter.rebuild()
    return adapter


def _build_with_standard_typed_dicts(tp: object) -> TypeAdapter[Any]:
    """Before Python 3.12, Pydantic turns `typing.TypedDict` away because such a class forgets its
    bases. Its fields are complete, so during the build each one describes itself by a backport.

    Only Pydantic can tell which of them `tp` reaches, through forward references and aliases.
    """
    backport = cache(_backport)

    def hook(source: Any, handler: GetCoreSchemaHandler) -> Any:
        cls, arguments = backport(typing.get_origin(source) or source), typing.get_args(source)
        return handler.generate_schema(cls[arguments] if arguments else cls)

    with _HOOKING:
        standard = filter(typing.is_typeddict, dict.__subclasses__())
        classes = [cls for cls in standard if _HOOK not in vars(cls)]
        for cls in classes:
            setattr(cls, _HOOK, hook)
        try:
            return _build(tp)
        finally:
            for cls in classes:
                delattr(cls, _HOOK)


def _backport(cls: Any) -> Any:
    body = {k: v for k, v in vars(cls).items() if k not in (_HOOK, "__dict__", "__weakref__")}
    bases: Any = (typing_extensions.TypedDict,)
    if parameters := getattr(cls, "__parameters__", ()):
        bases += (typing.Generic[parameters],)  # type: ignore[index]
    backport: Any = types.new_class(cls.__name__, bases, exec_body=lambda names: names.update(body))
    backport.__required_keys__ = cls.__required_keys__
    return backport
