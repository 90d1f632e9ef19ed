"""The parameters of a function, as a type, and a call of the function with their values."""

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, cast, get_args, get_origin

from pydantic import ConfigDict
from pydantic.fields import FieldInfo
from typing_extensions import NotRequired, Required, TypedDict, get_type_hints

from ..._display import brief, truncated
from ..._errors import ConstraintError
from .adapters import adapter_for

BINDING_HINT = "give that parameter a default, or bind it with `functools.partial`"

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)

if sys.version_info >= (3, 14):
    from annotationlib import Format

    _signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature = inspect.signature


def parameters_of(function: Callable[..., object], name: str) -> tuple[type, list[str]]:
    """A `TypedDict` called `name` with a key for each parameter that a model can fill, and
    warnings about the optional ones whose annotations cannot be read.
    """
    layers = _layers(function)
    parameters = _parameters(function)
    _check_is_ready(layers[-1], parameters)
    bound = {key for layer in layers if isinstance(layer, partial) for key in layer.keywords}
    scopes = _scopes(layers[-1])
    module = getattr(layers[-1], "__module__", None) or __name__
    fields: dict[str, Any] = {}
    warnings = []
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD:
            fields |= {k: v for k, v in _unpacked(parameter, *scopes).items() if k not in bound}
        if parameter.kind in _VARIADIC or parameter.name in bound:
            continue
        try:
            fields[parameter.name] = _field(parameter, *scopes)
        # Evaluating an annotation runs whatever expression it is.
        except Exception as error:
            fault = f"cannot evaluate the annotation of `{parameter.name}`"
            fault += f" ({truncated(f'{type(error).__name__}: {error}', 200)})"
            if not _can_be_left_out(parameter):
                fix = f"define its names in the function's module at run time, {BINDING_HINT}"
                raise ConstraintError(f"{fault}: {fix}") from None
            warnings.append(f"{fault}, so the model cannot fill that parameter")

    if not _is_valid(made := _record(name, module, fields)):
        for key in (p.name for p in parameters if p.name in fields and _can_be_left_out(p)):
            if not _is_valid(_record(name, module, {key: fields[key]})):
                del fields[key]
                warnings.append(f"Pydantic cannot validate `{key}`, so the model cannot fill it")
        made = _record(name, module, fields)
    return made, warnings


def invoke(function: Callable[..., object], arguments: Mapping[str, Any]) -> object:
    named = dict(arguments)
    parameters = _parameters(function)
    positional = [p for p in parameters if p.kind is p.POSITIONAL_ONLY]
    if _needs_positions(function):
        positional += [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    return function(*[named.pop(p.name, p.default) for p in positional], **named)


def _needs_positions(function: Callable[..., object]) -> bool:
    """Whether a decorator takes only `*args`, or dispatches on the first of them."""
    try:
        own = _signature(function, follow_wrapped=False).parameters.values()
    except (TypeError, ValueError):
        return False
    is_dispatcher = hasattr(function, "dispatch") and hasattr(function, "registry")
    kinds = {parameter.kind for parameter in own}
    return is_dispatcher or kinds & {*_VARIADIC} == {inspect.Parameter.VAR_POSITIONAL}


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    """Its own parameters, or those of what it wraps if it only passes its arguments on."""
    if isinstance(function, partial):
        # After `update_wrapper`, the signature would be that of the function before binding.
        function = partial(function.func, *function.args, **function.keywords)
    with suppress(TypeError, ValueError):
        own = list(_signature(function, follow_wrapped=False).parameters.values())
        if not any(parameter.kind in _VARIADIC for parameter in own):
            return own
    try:
        return list(_signature(function).parameters.values())
    except (TypeError, ValueError) as error:
        reason = f"cannot read the signature ({truncated(str(error), 200)})"
        raise ConstraintError(f"{reason}; call it from a function of your own") from None


def _layers(function: Any) -> list[Any]:
    """`function` and what it is made of, down to the one whose source has the annotations."""
    layers = [function]
    while len(layers) < sys.getrecursionlimit():
        if isinstance(function, partial):
            function = function.func
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif not inspect.isroutine(function) and inspect.isfunction(type(function).__call__):
            function = function.__call__
        else:
            break
        layers.append(function)
    return layers


def _check_is_ready(inner: Any, parameters: list[inspect.Parameter]) -> None:
    """Refuses what would look like a tool with the wrong arguments."""
    if not inspect.isfunction(inner) or "." not in inner.__qualname__:
        return
    is_method = not inner.__qualname__.endswith(f"<locals>.{inner.__name__}")
    if is_method and parameters and parameters[0].name == "self":
        raise ConstraintError(f"{brief(inner.__qualname__)} needs an instance: pass a bound method")
    only_passes_on = tuple(parameter.kind for parameter in parameters) == _VARIADIC
    if only_passes_on and any(map(callable, _closure(inner).values())):
        reason = f"{brief(inner.__qualname__)} hides the parameters of the function that it calls"
        raise ConstraintError(f"{reason}; decorate it with `functools.wraps`")


def _scopes(inner: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The global and the local names that the annotations of `inner` could see."""
    module = sys.modules.get(getattr(inner, "__module__", None) or "")
    outer = getattr(inner, "__globals__", None) or getattr(module, "__dict__", {})
    names = _closure(inner)
    # Postponed annotations capture nothing, but the function around them may still be running.
    around, has_locals, _ = getattr(inner, "__qualname__", "").rpartition(".<locals>.")
    frame = inspect.currentframe() if has_locals else None
    enclosing: dict[str, Any] = {}
    while frame is not None:
        if frame.f_globals is outer and frame.f_code.co_name in around.split("."):
            enclosing = {**frame.f_locals, **enclosing}
        frame = frame.f_back
    if inspect.ismethod(inner):
        owner = inner.__self__ if isinstance(inner.__self__, type) else type(inner.__self__)
        for base in reversed(owner.__mro__):
            names |= {key: value for key, value in vars(base).items() if isinstance(value, type)}
    names |= {variable.__name__: variable for variable in getattr(inner, "__type_params__", ())}
    return outer, enclosing | names


def _closure(function: Any) -> dict[str, Any]:
    names = {}
    for at, cell in enumerate(getattr(function, "__closure__", None) or ()):
        with suppress(ValueError):
            names[function.__code__.co_freevars[at]] = cell.cell_contents
    return names


def _field(parameter: inspect.Parameter, outer: dict[str, Any], names: dict[str, Any]) -> Any:
    kind: Any = Any
    if parameter.annotation is not parameter.empty:
        holder = SimpleNamespace(__annotations__={"kind": parameter.annotation})
        kind = get_type_hints(holder, outer, names, include_extras=True)["kind"]
    if isinstance(parameter.default, FieldInfo):
        return Annotated[kind, parameter.default]
    return kind if parameter.default is parameter.empty else NotRequired[kind]


def _unpacked(
    parameter: inspect.Parameter, outer: dict[str, Any], names: dict[str, Any]
) -> dict[str, Any]:
    """The fields of `**options: Unpack[Options]`. Any other `**options` has none."""
    try:
        kind = _field(parameter, outer, names)
    except Exception:
        return {}
    if getattr(get_origin(kind), "_name", None) != "Unpack":
        return {}
    [record] = get_args(kind)
    try:
        hints = get_type_hints(record, localns=names, include_extras=True)
        return {k: v if k in record.__required_keys__ else _optional(v) for k, v in hints.items()}
    except Exception as error:
        reason = f"cannot read the keys of `**{parameter.name}` ({truncated(str(error), 200)})"
        raise ConstraintError(f"{reason}: define its names at run time") from None


def _optional(kind: Any) -> Any:
    return kind if get_origin(kind) in (Required, NotRequired) else NotRequired[kind]


def _can_be_left_out(parameter: inspect.Parameter) -> bool:
    return parameter.default is not parameter.empty and not isinstance(parameter.default, FieldInfo)


def _record(name: str, module: str, fields: dict[str, Any]) -> type:
    made = cast(Any, TypedDict)(name, fields)
    made.__module__ = module
    # A class that Pydantic does not know then has no JSON form, rather than no validator.
    made.__pydantic_config__ = ConfigDict(arbitrary_types_allowed=True)
    return cast(type, made)


def _is_valid(record: type) -> bool:
    try:
        adapter_for(record)
    except ConstraintError:
        return False
    return True
