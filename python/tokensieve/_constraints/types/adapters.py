"""Pydantic's validator for a type, built once."""

import threading
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic_core import SchemaError

from ..._display import brief
from ..._errors import ConstraintError

_TYPED_DICT_SWITCH = threading.Lock()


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
    bases, and so any Pydantic settings on them. Its fields are complete, so we lift that check.
    """
    from pydantic._internal import _generate_schema

    switches = vars(_generate_schema)
    with _TYPED_DICT_SWITCH:
        before = switches.get("_SUPPORTS_TYPEDDICT")
        switches["_SUPPORTS_TYPEDDICT"] = True
        try:
            return _build(tp)
        finally:
            switches["_SUPPORTS_TYPEDDICT"] = before
