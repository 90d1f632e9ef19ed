"""Gives the quoted strings in a schema's value their offsets. Pydantic does that for a type."""

from collections.abc import Iterator, Mapping
from typing import Any

from .base import Constraint
from .formats import KEYWORD
from .json_text import from_json, referred
from .quote import Quote, Span

# A subschema, and the document that it is in.
_Part = tuple[Any, Any]


def with_spans(
    value: Any, schema: str, formats: Mapping[str, Constraint], resources: Mapping[str, str] | None
) -> Any:
    """`value`, which is valid under `schema`, with a `Span` for each string that is a quote."""
    resources = resources or {}
    quoting = {name: it for name, it in formats.items() if _has_quote(it)}
    if not quoting and not any(KEYWORD in text for text in (schema, *resources.values())):
        return value
    root, documents = from_json(schema), {uri: from_json(it) for uri, it in resources.items()}
    top = [value]
    pending: list[tuple[Any, Any, list[_Part]]] = [(top, 0, [(root, root)])]
    while pending:
        holder, place, given = pending.pop()
        parts = list(_applying(value := holder[place], given, documents))
        if isinstance(value, str):
            spans = {it.start: it for part, _ in parts for it in _spans(value, part, quoting)}
            # Alternatives that cannot be told apart here may quote different sources.
            if len(spans) == 1:
                holder[place] = spans.popitem()[1]
        elif parts and isinstance(value, dict | list):
            for key in value if isinstance(value, dict) else range(len(value)):
                inner = [(it, document) for part, document in parts for it in _under(part, key)]
                pending.append((value, key, inner))
    return top[0]


def _has_quote(constraint: Constraint) -> bool:
    return isinstance(constraint, Quote) or (
        constraint._has_value() and any(map(_has_quote, constraint._parts))
    )


def _spans(text: str, schema: dict[str, Any], formats: Mapping[str, Constraint]) -> Iterator[Span]:
    if isinstance(name := schema.get("format"), str) and name in formats:
        parsed = formats[name].parse(text) if formats[name].matches(text) else None
        if isinstance(parsed, Span) and parsed == text:
            yield parsed
    source = inline.get("quote") if isinstance(inline := schema.get(KEYWORD), dict) else None
    if isinstance(source, str) and (start := source.find(text)) >= 0:
        yield Span(text, start)


def _applying(value: Any, pending: list[_Part], documents: Mapping[str, Any]) -> Iterator[_Part]:
    """The subschemas that may speak of `value` itself."""
    seen = set()
    while pending:
        schema, document = pending.pop()
        if not isinstance(schema, dict) or id(schema) in seen or _has_other_tag(schema, value):
            continue
        seen.add(id(schema))
        yield schema, document
        parts = [schema.get("then"), schema.get("else")]
        for keyword in ("allOf", "anyOf", "oneOf"):
            parts += schema[keyword] if isinstance(schema.get(keyword), list) else []
        pending += [(part, document) for part in parts]
        if isinstance(reference := schema.get("$ref"), str):
            pending.append(referred(reference, document, documents))


def _has_other_tag(schema: dict[str, Any], value: Any) -> bool:
    """Whether a constant of one of its properties rules `value` out."""
    if not isinstance(value, dict) or not isinstance(properties := schema.get("properties"), dict):
        return False
    for key, member in value.items():
        if isinstance(tag := properties.get(key), dict):
            allowed = [tag["const"]] if "const" in tag else tag.get("enum")
            if isinstance(allowed, list) and type(member) in (str, int) and member not in allowed:
                return True
    return False


def _under(schema: dict[str, Any], key: str | int) -> list[Any]:
    """The subschemas that may speak of a member or an item."""
    if isinstance(key, int):
        first, rest = schema.get("prefixItems"), schema.get("items")
        if isinstance(rest, list):
            first, rest = rest, schema.get("additionalItems")
        return [first[key] if isinstance(first, list) and key < len(first) else rest]
    if isinstance(named := schema.get("properties"), dict) and key in named:
        return [named[key]]
    patterned = schema.get("patternProperties")
    others = patterned.values() if isinstance(patterned, dict) else ()
    return [schema.get("additionalProperties"), *others]
