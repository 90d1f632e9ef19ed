"""Python types as JSON Schemas, and JSON texts as instances, through Pydantic.

Invariant: Pydantic accepts every text that the schema of a type allows, custom validators aside.
The JSON Schema that Pydantic publishes is looser than its validators, so ours is derived from the
validators' own description, the core schema. What cannot be expressed is refused.
"""

import sys
from typing import Any, Literal, get_args, get_origin

from ..._errors import LimitError
from ..._extras import needs_extra

with needs_extra("a Python type as a constraint", "pydantic"):
    import pydantic
    from pydantic.json_schema import GenerateJsonSchema

from ..base import Constraint
from ..formats import Annotation, hint
from .adapters import adapter_for
from .context import Context
from .context import NoJsonForm as NoJsonForm
from .decimals import exact_data, validate_exactly
from .translator import Translator

_MOST_REPEATS = 5000
_VALUES_IN_A_PART = 16


def schema_of(tp: object, closed: bool) -> tuple[dict[str, Any], dict[str, Constraint]]:
    """The JSON Schema of `tp`, and the formats that its annotations define. With `closed`, objects
    with declared fields have no others.
    """
    try:
        _check_size(tp)
        translator = Translator(closed)
        schema = translator.document(adapter_for(tp).core_schema, Context())
        return schema, {name: constraint for constraint, name in translator.formats.items()}
    except RecursionError:
        raise LimitError("the type is nested more deeply than Python's recursion limit") from None


def published(tp: object) -> dict[str, Any] | None:
    """Pydantic's own schema of `tp`, if it has one. It has the descriptions and the defaults, and
    is short, so it suits a prompt.
    """
    try:
        return adapter_for(tp).json_schema(schema_generator=_Untitled)
    except pydantic.PydanticUserError:
        return None


def described(tp: object) -> dict[str, Any] | None:
    """The `published` schema of a record, as the parameters of a tool."""
    if "properties" not in (schema := published(tp) or {}):
        return None
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


class _Untitled(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def function_wrap_schema(self, schema: Any) -> dict[str, Any]:
        inner = super().function_wrap_schema(schema)
        annotation = schema["function"]["function"]
        return inner | hint(annotation.constraint) if isinstance(annotation, Annotation) else inner

    def sort(self, value: dict[str, Any], parent_key: str | None = None) -> dict[str, Any]:
        return value


def _check_size(tp: object) -> None:
    """Python hashes an annotation by a recursion that no limit stops. Like Pydantic, it visits a
    part once for each use, so aliases of aliases multiply the work.
    """
    level, repeats = {id(tp): (tp, 1)}, 0
    for _ in range(sys.getrecursionlimit()):
        below: dict[int, tuple[object, int]] = {}
        for outer, uses in level.values():
            parts = get_args(outer)
            if get_origin(outer) is Literal:
                repeats += (uses - 1) * len(parts) // _VALUES_IN_A_PART
                continue
            repeats += (uses - 1) * len(parts)
            for part in parts:
                below[id(part)] = part, uses + below.get(id(part), (part, 0))[1]
        if repeats > _MOST_REPEATS:
            reason = f"written out, the type repeats over {_MOST_REPEATS} parts"
            raise LimitError(f"{reason}; make a class of what it uses again and again")
        if not (level := below):
            return
    raise RecursionError


def parse_as(tp: object, text: str) -> object:
    """The instance of `tp` that `text` spells. Custom validators run, and may raise."""
    return validate_exactly(adapter_for(tp), text)


def data_for(tp: object, text: str) -> Any:
    """The JSON value of `text`, in which no number that `tp` keeps exactly has been rounded."""
    return exact_data(adapter_for(tp), text)
