"""Lists, tuples, sets and dicts."""

from dataclasses import replace

from .place import LENGTHS, Node, NoJsonForm, Place, Schema, sizes
from .records import Translate, has_default

_ANY = {"type": "any"}
_HASHABLE = ("tuple", "named-tuple", "call", "frozenset", "frozendict")


def sequence(node: Node, place: Place, translate: Translate) -> Schema:
    least, most = _sizes(node, place)
    inside = place.inside("items")
    schema: Schema = {"type": "array", **sizes("Items", least, most)}
    if node["type"] in ("set", "frozenset"):
        place.expect_one_spelling(node)
        inside = replace(inside, is_hashed=True, is_counted=least > 1)
        schema["uniqueItems"] = True
    return {**schema, "items": translate(node.get("items_schema", _ANY), inside)}


def fixed_tuple(node: Node, place: Place, translate: Translate) -> Schema:
    least, most = _sizes(node, place)
    if node["type"] == "tuple":
        parts, variadic = node["items_schema"], node.get("variadic_item_index")
        needed = len(parts) if variadic is None else variadic
    else:
        parts = node.get("fields") or node.get("arguments_schema", {}).get("arguments_schema", [])
        needed, variadic = sum(not has_default(part) for part in parts), None
        parts = [part["schema"] for part in parts]
    items = [translate(part, place.inside("prefixItems", at)) for at, part in enumerate(parts)]
    schema: Schema = {"type": "array"}
    if variadic is None:
        most = len(items) if most is None else min(most, len(items))
    elif variadic == len(items) - 1:
        schema["items"] = items.pop()
    else:
        raise place.refusal("a tuple can repeat only its last item")
    prefix = {"prefixItems": items} if items else {}
    return {**schema, **prefix, **sizes("Items", max(least, needed), most)}


def mapping(node: Node, place: Place, translate: Translate) -> Schema:
    least, most = _sizes(node, place)
    inside = replace(place.inside("propertyNames"), is_key=True, is_counted=least > 1)
    keys = translate(node.get("keys_schema", _ANY), inside)
    values = translate(node.get("values_schema", _ANY), place.inside("additionalProperties"))
    names = {} if keys == {"type": "string"} else {"propertyNames": keys}
    counts = sizes("Properties", least, most)
    return {"type": "object", **names, "additionalProperties": values, **counts}


def _sizes(node: Node, place: Place) -> tuple[int, int | None]:
    """The bounds on a container's size, once it is known to be allowed at `place`."""
    place.expect(node, *LENGTHS)
    if place.is_key:
        raise place.refusal(f"a {node['type']} cannot be the key of a JSON object", NoJsonForm)
    if place.is_hashed and node["type"] not in _HASHABLE:
        raise place.refusal(f"a {node['type']} cannot be a member of a set", NoJsonForm)
    return place.lengths(node)
