"""Strings, bytes and UUIDs."""

import re
import unicodedata

from ..._display import brief
from ..._errors import ConstraintError, LimitError
from ..._native import regex_as_pattern
from .context import LENGTHS, Context, Schema, all_of, sizes, spelt
from .encoded import base64
from .nodes import Node

STRING_SETTINGS = (*LENGTHS, "pattern", "strip_whitespace", "to_lower", "to_upper", "ascii_only")

_SOLID = r"[^\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
"""What `strip_whitespace` leaves in place."""

_ASCII = {"pattern": r"^[\x00-\x7f]*$"}
_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


def string(node: Node, context: Context) -> Schema:
    context.expect(node, *STRING_SETTINGS)
    node = {**{name: context.config.get(f"str_{name}") for name in STRING_SETTINGS}, **node}
    least, most = context.lengths(node)
    engine = node.get("regex_engine") or context.config.get("regex_engine", "rust-regex")
    patterns = [_pattern(p, engine, context) for p in context.values(node, "pattern")]
    if any(context.values(node, "to_lower") + context.values(node, "to_upper")):
        context.expect_one_spelling(node)
    if any(context.values(node, "strip_whitespace")) and (least or patterns or context.is_counted):
        # The other constraints apply to the stripped string, so there must be nothing to strip.
        patterns.append(rf"^(?:{_SOLID}(?:[\s\S]*{_SOLID})?)?$")
    return all_of(
        {"type": "string", **sizes("Length", least, most)},
        *({"pattern": pattern} for pattern in patterns),
        _ASCII if any(context.values(node, "ascii_only")) else {},
    )


def _pattern(source: str | re.Pattern[str], engine: str, context: Context) -> str:
    """A pattern in ECMA-262, all of whose matches Pydantic accepts for `source`."""
    if not isinstance(source, str):
        flags = "".join(letter for letter, flag in _FLAGS.items() if source.flags & flag)
        source, engine = (flags and f"(?{flags})") + source.pattern, "python-re"
    if engine == "python-re":
        source = re.sub(r"\\N\{([^}]*)\}|\\.", _by_number, source)
    try:
        return regex_as_pattern(source, engine == "python-re")
    except LimitError as error:
        raise context.refusal(str(error), LimitError) from None
    except ConstraintError as error:
        part = source[slice(*error.location)] if isinstance(error.location, tuple) else source
        reason = f"{brief(part)} in the pattern {brief(source)} is not supported"
        raise context.refusal(reason) from None


def _by_number(escape: re.Match[str]) -> str:
    """Only Python knows the names of characters."""
    return rf"\U{ord(unicodedata.lookup(escape[1])):08x}" if escape[1] else escape[0]


def binary(node: Node, context: Context) -> Schema:
    context.expect(node, *LENGTHS)
    least, most = context.lengths(node)
    encoding = context.config.get("val_json_bytes", "utf8")
    if encoding == "base64":
        return base64("-_", least, most)
    if encoding == "hex":
        digits = sizes("Length", 2 * least, None if most is None else 2 * most)
        return all_of(spelt("(?:[0-9a-f]{2})*"), digits)
    # A schema counts characters, which are as many as the bytes only in ASCII.
    return all_of({"type": "string"}, sizes("Length", least, most), {} if most is None else _ASCII)


def uuid(node: Node, context: Context) -> Schema:
    context.expect(node)
    digit = "[0-9a-f]"
    version, variant = (node["version"], "[89ab]") if node.get("version") else (digit, digit)
    return spelt(
        f"{digit}{{8}}-{digit}{{4}}-{version}{digit}{{3}}-{variant}{digit}{{3}}-{digit}{{12}}"
    )
