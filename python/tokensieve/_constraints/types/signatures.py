"""The parameters of a function, as a type."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, cast

from pydantic.fields import FieldInfo
from typing_extensions import NotRequired, TypedDict

from ..._errors import ConstraintError

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def parameters_of(function: Callable[..., object], name: str) -> type:
    """A `TypedDict` called `name`, with a key for each named parameter that is not yet bound."""
    try:
        signature = inspect.signature(function, eval_str=True)
    except (NameError, ValueError) as error:
        raise ConstraintError(f"cannot read the signature: {error}") from None
    bound = function.keywords if isinstance(function, partial) else ()
    fields = {}
    for key, parameter in signature.parameters.items():
        if parameter.kind in _VARIADIC or key in bound:
            continue
        kind: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
        if isinstance(parameter.default, FieldInfo):
            kind = Annotated[kind, parameter.default]
        elif parameter.default is not parameter.empty:
            kind = NotRequired[kind]
        fields[key] = kind
    made: type = cast(Any, TypedDict)(name, fields)
    # Names in quotes inside an annotation are looked up in the module of the class.
    made.__module__ = getattr(function, "__module__", None) or __name__
    return made
