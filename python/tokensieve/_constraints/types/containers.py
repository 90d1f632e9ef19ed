"""Lists, tuples, sets and dicts."""

from dataclasses import replace

from .context import LENGTHS, Context, NoJsonForm, Schema, Translate, sizes
from .nodes import ANY, TUPLES, Node, has_default, positions_of

_HASHABLE = (*TUPLES, "frozenset", "frozendict")


def sequence(node: Node, context: Context, translate: Translate) -> Schema:
    least, most = _sizes(node, context)
    inside = context.inside("items")
    schema: Schema = {"type": "array", **sizes("Items", least, most)}
    if node["type"] in ("set", "frozenset"):
        context.expect_one_spelling(node)
        inside = replace(inside, is_hashed=True, is_counted=least > 1)
        schema["uniqueItems"] = True
    return {**schema, "items": translate(node.get("items_schema", ANY), inside)}


def fixed_tuple(node: Node, context: Context, translate: Translate) -> Schema:
    least, most = _sizes(node, context)
    if node["type"] == "tuple":
        parts, variadic = node["items_schema"], node.get("variadic_item_index")
        needed = len(parts) if variadic is None else variadic
    else:
        parts, variadic = [field["schema"] for field in positions_of(node)], None
        needed = sum(not has_default(field) for field in positions_of(node))
    items = [translate(part, context.inside("prefixItems", at)) for at, part in enumerate(parts)]
    schema: Schema = {"type": "array"}
    if variadic is None:
        most = len(items) if most is None else min(most, len(items))
    elif variadic == len(items) - 1:
        schema["items"] = items.pop()
    else:
        raise context.refusal("a tuple can repeat only its last item")
    prefix = {"prefixItems": items} if items else {}
    return {**schema, **prefix, **sizes("Items", max(least, needed), most)}


def mapping(node: Node, context: Context, translate: Translate) -> Schema:
    least, most = _sizes(node, context)
    inside = replace(context.inside("propertyNames"), is_key=True, is_counted=least > 1)
    keys = translate(node.get("keys_schema", ANY), inside)
    values = translate(node.get("values_schema", ANY), context.inside("additionalProperties"))
    names = {} if keys == {"type": "string"} else {"propertyNames": keys}
    counts = sizes("Properties", least, most)
    return {"type": "object", **names, "additionalProperties": values, **counts}


def _sizes(node: Node, context: Context) -> tuple[int, int | None]:
    """The bounds on a container's size, once it is known to be allowed in `context`."""
    context.expect(node, *LENGTHS)
    if context.is_key:
        raise context.refusal(f"a {node['type']} cannot be the key of a JSON object", NoJsonForm)
    if context.is_hashed and node["type"] not in _HASHABLE:
        raise context.refusal(f"a {node['type']} cannot be a member of a set", NoJsonForm)
    return context.lengths(node)
