"""Potentials that hold a finished text to a constraint."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from .._constraints import JsonSchema, as_constraint
from .._constraints.schema import _document, _documents
from .._display import brief
from .._errors import ConstraintError
from .._extras import needs_extra
from .._native import find_schema
from .._steering import Potential, potential


def valid(grammar: object) -> Potential:
    """A constraint that only judges the finished text, as sample-rank does."""
    return potential(as_constraint(grammar).matches, name="valid")


def json_schema(schema: object, *, resources: Mapping[str, object] | None = None) -> Potential:
    """Full validation of the finished text, with the keywords and validators that masks lack.

    `schema` is JSON text, a dict, a bool, a `JsonSchema` or a Python type, whose own validators
    then run. `resources` holds the schemas that references name; nothing is ever fetched.
    """
    if isinstance(schema, JsonSchema):
        schema, resources = schema._fields["schema"], resources or schema._fields["resources"]
    if (document := _document(schema)) is not None:
        document = find_schema(document, {}) or document
    test = _type_test(schema) if document is None else _schema_test(document, resources or {})

    def complete(text: str) -> bool:
        try:
            return test(text, json.loads(text, object_pairs_hook=_object, parse_constant=_refuse))
        except (ValueError, RecursionError):
            return False

    return potential(complete, name="json_schema")


def _type_test(annotation: object) -> Callable[[str, Any], bool]:
    from .._constraints.types.adapters import adapter_for

    adapter = adapter_for(annotation)

    def test(text: str, _value: Any) -> bool:
        adapter.validate_json(text)
        return True

    return test


def _schema_test(document: str, resources: Mapping[str, object]) -> Callable[[str, Any], bool]:
    with needs_extra("potentials.json_schema", "jsonschema"):
        import jsonschema_rs

    try:
        known = [(uri, json.loads(text)) for uri, text in _documents(resources).items()]
        validator = jsonschema_rs.validator_for(
            json.loads(document),
            validate_formats=True,
            retriever=_never_fetch,
            registry=jsonschema_rs.Registry(known, retriever=_never_fetch),
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        reason = str(error).partition("\n")[0][:500]
        raise ConstraintError(f"the schema is not valid: {reason}") from None
    return lambda _text, value: bool(validator.is_valid(value))


def _never_fetch(uri: str) -> Any:
    raise LookupError(f"pass {brief(uri)} in resources, since nothing is fetched")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")
