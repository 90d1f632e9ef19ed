"""The state that a user's subclass adds to one of our classes, which pickles must keep."""

from types import MemberDescriptorType
from typing import Any, TypeVar

T = TypeVar("T")


def own_class(kind: type[T]) -> type[T]:
    """`kind` if it is ours, or else the class of ours that it extends."""
    return next(filter(_is_ours, kind.__mro__))


def added_state(instance: object) -> dict[str, Any]:
    """What is in its `__dict__`, and in the slots of classes that are not ours."""
    slots = {
        name: getattr(instance, name)
        for kind in type(instance).__mro__
        if not _is_ours(kind)
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType) and hasattr(instance, name)
    }
    return {**getattr(instance, "__dict__", {}), **slots}


def restore_state(instance: object, state: dict[str, Any]) -> None:
    for name, value in state.items():
        object.__setattr__(instance, name, value)


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "tokensieve"
