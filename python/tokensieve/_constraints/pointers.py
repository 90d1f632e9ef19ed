"""JSON Pointers, and errors that point into the document that a part came from."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._display import truncated
from .._errors import ConstraintError


def child(pointer: str, *keys: object) -> str:
    """The JSON Pointer to a member of the value at `pointer`."""
    return pointer + "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)


@contextmanager
def inside(pointer: str, label: str) -> Iterator[None]:
    """Moves an error in a part to `pointer`, the place of that part."""
    try:
        yield
    except ConstraintError as error:
        within = error.location if isinstance(error.location, str) else ""
        message = truncated(f"in {label}: {error}", 1000)
        raise type(error)(message, pointer + within) from None
