"""Python types as JSON Schemas, and JSON texts as instances, through Pydantic.

Invariant: Pydantic accepts every text that the schema of a type allows, custom validators aside.
The JSON Schema that Pydantic publishes is looser than its validators, so ours is derived from the
validators' own description, the core schema. What cannot be expressed is refused.
"""

import sys
from typing import Any, get_args

from ..._errors import LimitError
from ..._extras import needs_extra

with needs_extra("a Python type as a constraint", "pydantic"):
    import pydantic  # noqa: F401

from .adapters import adapter_for
from .translator import Translator


def schema_of(tp: object, closed: bool) -> dict[str, Any]:
    """The JSON Schema of `tp`. With `closed`, objects with declared fields have no others."""
    try:
        _check_depth(tp)
        return Translator(closed).document(adapter_for(tp).core_schema)
    except RecursionError:
        raise LimitError("the type is nested more deeply than Python's recursion limit") from None


def _check_depth(tp: object) -> None:
    """Python hashes an annotation by a recursion that no limit stops."""
    level = [tp]
    for _ in range(sys.getrecursionlimit()):
        if not (level := [*{id(arg): arg for outer in level for arg in get_args(outer)}.values()]):
            return
    raise RecursionError


def parse_as(tp: object, text: str) -> object:
    """The instance of `tp` that `text` spells. Custom validators run, and may raise."""
    return adapter_for(tp).validate_json(text)
