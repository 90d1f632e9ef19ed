"""The types and constraints that Pydantic implements as validator functions of its own."""

import zoneinfo
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic.types import Base64Encoder, Base64UrlEncoder
from pydantic_core import SchemaValidator

from . import network, text
from .context import BOUNDS, LENGTHS, Check, Context, Schema, all_of, any_of, sizes, spelt
from .encoded import base64, base64_text
from .nodes import Node, own_name
from .numeric import fraction, integer

_CHECKS = (*BOUNDS, *LENGTHS, "multiple_of", "max_digits", "decimal_places")

_IP_FORMS = {
    "address": network.ADDRESSES,
    "interface": network.INTERFACES,
    "network": network.NETWORKS,
}
_IP_PATTERNS = {
    **{f"ip_v{v}_{form}_validator": [p[v]] for form, p in _IP_FORMS.items() for v in (4, 6)},
    **{f"IPvAny{form.title()}._validate": [p[4], p[6]] for form, p in _IP_FORMS.items()},
}

_DECODERS = {"EncodedBytes.decode": base64, "EncodedStr.decode_str": base64_text}

_BEYOND_A_SCHEMA = ("PathType", "PaymentCardNumber", "EncodedStr", "EncodedBytes")
"""They consult the file system, compute a checksum or decode their string by a user's function."""


def checks_of(node: Node) -> tuple[Check, ...]:
    """The `Field` constraints that a node applies to the result of the one before it."""
    if node["type"] == "str":
        bare: Any = {name: node[name] for name in ("type", *text.STRING_SETTINGS) if name in node}
        apply = SchemaValidator(bare).validate_python
        return tuple(Check(name, bare[name], apply) for name in bare if name != "type")
    if "function" not in node or (name := own_name(node)) is None:
        return ()
    if name.startswith("apply_known_metadata") and node["type"] == "function-wrap":
        return checks_of(node["schema"])
    function = node["function"]["function"]
    settings = function.keywords if isinstance(function, partial) else {}
    return tuple(Check(name, settings[name], function) for name in _CHECKS if name in settings)


def builtin(node: Node, context: Context) -> Schema | None:
    """The schema of a Pydantic type whose function decides what is valid. None for any other."""
    name = own_name(node) or ""
    owner = name.partition(".")[0]
    if name in _IP_PATTERNS:
        context.expect(node)
        if "_v4_" not in name:
            context.expect_one_spelling({"type": "IPv6"})
        return spelt(*_IP_PATTERNS[name])
    if owner == "EmailStr":
        context.expect(node, *LENGTHS)
        context.expect_one_spelling({"type": "email"})
        return all_of(network.EMAIL, sizes("Length", *context.lengths({})))
    if owner == "NameEmail":
        context.expect(node)
        context.expect_one_spelling({"type": "email"})
        return any_of([network.EMAIL, network.NAMED_EMAIL])
    if name in ("pattern_either_validator", "pattern_str_validator"):
        context.expect(node)
        return {"type": "string", "format": "regex"}
    if name.endswith("path_validator"):
        context.expect_one_spelling({"type": "path"})
    if name == "fraction_validator":
        return fraction({"type": "fraction"}, context)
    if owner == "ByteSize":
        return integer({"type": "int", "ge": 0}, context)
    if name == "validate_str_is_valid_iana_tz":
        context.expect(node)
        return {"enum": sorted(zoneinfo.available_timezones())}
    if name in _DECODERS:
        encoder = node["function"]["function"].__self__.encoder
        if symbols := {Base64Encoder: "+/", Base64UrlEncoder: "-_"}.get(encoder):
            context.expect(node, *LENGTHS)
            decoded = _DECODERS[name](symbols, *context.lengths({}))
            outer = replace(context, checks=())
            if node["schema"]["type"] == "str":
                return all_of(decoded, text.string(node["schema"], outer))
            return all_of(decoded, sizes("Length", *outer.lengths(node["schema"])))
    if name == "BaseModel.validate":
        raise context.refusal("a `pydantic.v1` model is not supported; use `pydantic.BaseModel`")
    if owner in _BEYOND_A_SCHEMA or (name and node["type"] == "function-plain"):
        raise context.refusal(f"what Pydantic's `{owner}` accepts cannot be expressed as a schema")
    return None
