"""Strings, bytes and UUIDs."""

import math

from .patterns import translate_pattern
from .place import LENGTHS, Node, Place, Schema, all_of, any_of, sizes, spelt

STRING_SETTINGS = (*LENGTHS, "pattern", "strip_whitespace", "to_lower", "to_upper", "ascii_only")

_SOLID = r"[^\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
"""What `strip_whitespace` leaves in place."""

_ASCII = {"pattern": r"^[\x00-\x7f]*$"}


def string(node: Node, place: Place) -> Schema:
    place.expect(node, *STRING_SETTINGS)
    node = {**{name: place.config.get(f"str_{name}") for name in STRING_SETTINGS}, **node}
    least, most = place.lengths(node)
    engine = node.get("regex_engine") or place.config.get("regex_engine", "rust-regex")
    patterns = [translate_pattern(p, engine, place) for p in place.values(node, "pattern")]
    if any(place.values(node, "to_lower") + place.values(node, "to_upper")):
        place.expect_one_spelling(node)
    if any(place.values(node, "strip_whitespace")) and (least or patterns or place.is_counted):
        # The other constraints apply to the stripped string, so there must be nothing to strip.
        patterns.append(rf"^(?:{_SOLID}(?:[\s\S]*{_SOLID})?)?$")
    return all_of(
        {"type": "string", **sizes("Length", least, most)},
        *({"pattern": pattern} for pattern in patterns),
        _ASCII if any(place.values(node, "ascii_only")) else {},
    )


def binary(node: Node, place: Place) -> Schema:
    place.expect(node, *LENGTHS)
    least, most = place.lengths(node)
    encoding = place.config.get("val_json_bytes", "utf8")
    if encoding == "base64":
        return base64("_-", least, most)
    if encoding == "hex":
        digits = sizes("Length", 2 * least, None if most is None else 2 * most)
        return all_of(spelt("(?:[0-9a-f]{2})*"), digits)
    # A schema counts characters, which are as many as the bytes only in ASCII.
    return all_of({"type": "string"}, sizes("Length", least, most), {} if most is None else _ASCII)


def base64(symbols: str, least: int, most: int | None) -> Schema:
    """Padded Base64 of `least` to `most` bytes, whose alphabet ends with `symbols`."""
    digit = f"[A-Za-z0-9{symbols}]"
    endings = ("", f"{digit}[AQgw]==", f"{digit}{{2}}[AEIMQUYcgkosw048]=")
    choices = []
    for spare, ending in enumerate(endings):
        shortest = 4 * max(math.ceil((least - spare) / 3), 0) + 4 * bool(spare)
        longest = None if most is None else 4 * ((most - spare) // 3) + 4 * bool(spare)
        syntax = spelt(f"(?:{digit}{{4}})*{ending}")
        choices.append(all_of(syntax, sizes("Length", shortest, longest)))
    return any_of(choices)


def uuid(node: Node, place: Place) -> Schema:
    place.expect(node)
    digit = "[0-9a-f]"
    version, variant = (node["version"], "[89ab]") if node.get("version") else (digit, digit)
    return spelt(
        f"{digit}{{8}}-{digit}{{4}}-{version}{digit}{{3}}-{variant}{digit}{{3}}-{digit}{{12}}"
    )
