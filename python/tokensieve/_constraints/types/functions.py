"""The types and constraints that Pydantic implements as validator functions of its own."""

import zoneinfo
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic.types import Base64Encoder, Base64UrlEncoder
from pydantic_core import SchemaValidator

from . import network, text
from .numeric import fraction, integer
from .place import BOUNDS, LENGTHS, Check, Node, Place, Schema, all_of, any_of, sizes, spelt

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

_BEYOND_A_SCHEMA = ("PathType", "PaymentCardNumber", "EncodedStr", "EncodedBytes")
"""They consult the file system, compute a checksum or decode their string."""


def own_name(node: Node) -> str | None:
    """The name of the node's function, if it is one of Pydantic's."""
    function = node["function"]["function"]
    while isinstance(function, partial):
        function = function.func
    is_own = str(getattr(function, "__module__", "")).startswith("pydantic.")
    return getattr(function, "__qualname__", None) if is_own else None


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


def builtin(node: Node, place: Place) -> Schema | None:
    """The schema of a Pydantic type whose function decides what is valid. None for any other."""
    name = own_name(node) or ""
    owner = name.partition(".")[0]
    if name in _IP_PATTERNS:
        place.expect(node)
        if "_v4_" not in name:
            place.expect_one_spelling({"type": "IPv6"})
        return spelt(*_IP_PATTERNS[name])
    if owner == "EmailStr":
        place.expect(node, *LENGTHS)
        place.expect_one_spelling({"type": "email"})
        return all_of(network.EMAIL, sizes("Length", *place.lengths({})))
    if owner == "NameEmail":
        place.expect(node)
        place.expect_one_spelling({"type": "email"})
        return any_of([network.EMAIL, network.NAMED_EMAIL])
    if name in ("pattern_either_validator", "pattern_str_validator"):
        place.expect(node)
        return {"type": "string", "format": "regex"}
    if name.endswith("path_validator"):
        place.expect_one_spelling({"type": "path"})
    if name == "fraction_validator":
        return fraction({"type": "fraction"}, place)
    if owner == "ByteSize":
        return integer({"type": "int", "ge": 0}, place)
    if name == "validate_str_is_valid_iana_tz":
        place.expect(node)
        return {"enum": sorted(zoneinfo.available_timezones())}
    if name == "EncodedBytes.decode":
        encoder = node["function"]["function"].__self__.encoder
        if symbols := {Base64Encoder: "+/", Base64UrlEncoder: "_-"}.get(encoder):
            place.expect(node, *LENGTHS)
            encoded = sizes("Length", *replace(place, checks=()).lengths(node["schema"]))
            return all_of(text.base64(symbols, *place.lengths({})), encoded)
    if name == "BaseModel.validate":
        raise place.refusal("a `pydantic.v1` model is not supported; use `pydantic.BaseModel`")
    if owner in _BEYOND_A_SCHEMA or (name and node["type"] == "function-plain"):
        raise place.refusal(f"what Pydantic's `{owner}` accepts cannot be expressed as a schema")
    return None
