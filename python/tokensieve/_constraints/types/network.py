"""URLs, IP addresses and email addresses.

Pydantic reads URLs as browsers do, which rules out some of the `uri` format: a host that ends in a
number, a port past 65535, bad Punycode. These patterns keep to the forms that both accept.
"""

import re

from .context import Context, Schema, all_of, sizes, spelt
from .nodes import Node

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_GROUP = "[0-9a-fA-F]{1,4}"
_IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
_LABEL = "(?![Xx][Nn]--)[A-Za-z0-9_-]+"
_PORT = "(?:[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
_USER = "(?:[A-Za-z0-9._~-]|%[0-9A-Fa-f]{2})+"
_PATH_CHAR = "(?:[A-Za-z0-9._~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})"
_QUERY = "(?:[A-Za-z0-9._~!$&()*+,;=:@/?-]|%[0-9A-Fa-f]{2})*"
_PATH = f"(?:/{_PATH_CHAR}*)"
_TAIL = rf"(?:\?{_QUERY})?(?:#{_QUERY})?"
_SCHEME = "[a-z][a-z0-9+.-]*"


def _groups(least: int, most: int) -> str:
    """From `least` to `most` groups of an IPv6 address."""
    some = f"{_GROUP}(?::{_GROUP}){{{max(least - 1, 0)},{most - 1}}}"
    return some if least else f"(?:{some})?" if most else ""


def _one_of(numbers: range) -> str:
    return f"(?:{'|'.join(map(str, numbers))})"


def _ipv4_network(length: int) -> str:
    """The networks with this prefix length: the bits after it are zero."""
    free = (min(max(length - 8 * at, 0), 8) for at in range(4))
    octets = (_OCTET if bits == 8 else _one_of(range(0, 256, 256 >> bits)) for bits in free)
    return r"\.".join(octets) + f"/{length}"


_IPV6 = "(?:{})".format(
    "|".join([_groups(8, 8), *(f"{_groups(n, n)}::{_groups(0, 7 - n)}" for n in range(8))])
)
_HOST = rf"(?:(?:{_LABEL}\.)*(?=[A-Za-z]){_LABEL}|{_IPV4}|\[{_IPV6}\])"

ADDRESSES = {4: _IPV4, 6: f"{_IPV6}|::ffff:{_IPV4}"}
INTERFACES = {4: f"{_IPV4}/{_one_of(range(33))}", 6: f"{_IPV6}/{_one_of(range(129))}"}
NETWORKS = {
    4: "|".join(map(_ipv4_network, range(33))),
    6: "|".join(f"{_groups(n, n)}::/{_one_of(range(16 * n, 129))}" for n in range(8)),
}

_TOP_DOMAIN = r"\.(?!(?:arpa|invalid|local|localhost|onion|test)\b)[a-z]{2,}"

# Pydantic wants a dot in the domain, and takes no quotes, no address and no reserved name.
EMAIL = {**spelt(f'[^"]*{_TOP_DOMAIN}'), "format": "email"}

_WORDS = "[A-Za-z0-9]+(?:[._+-][A-Za-z0-9]+)*"
NAMED_EMAIL = {
    **spelt(f"[A-Za-z]+(?:[ '-][A-Za-z]+)* <{_WORDS}@{_WORDS.replace('_+', '')}{_TOP_DOMAIN}>"),
    # No part of an address this short can be too long.
    "maxLength": 68,
}


def url(node: Node, context: Context) -> Schema:
    context.expect(node, "max_length")
    context.expect_one_spelling(node)
    schemes = node.get("allowed_schemes")
    is_strict = node.get("strict", context.config.get("strict"))
    user = "" if is_strict else f"(?:{_USER}(?::{_USER})?@)?"
    authority = f"://{user}{_HOST}(?::{_PORT})?{_PATH}*"
    forms = []
    if schemes is None:
        forms.append(f"(?!file:){_SCHEME}{authority}")
        if not node.get("host_required"):
            opaque = f"{_PATH_CHAR}+{_PATH}*"
            forms.append(f"(?!(?:https?|wss?|ftp|file):){_SCHEME}:{opaque}")
    elif hosted := [re.sub(r"[+.]", r"\\\g<0>", name) for name in schemes if name != "file"]:
        forms.append(f"(?:{'|'.join(hosted)}){authority}")
    if (schemes is None or "file" in schemes) and not node.get("host_required"):
        forms.append(f"file://{_PATH}+")
    if not forms:
        raise context.refusal("a URL needs a scheme that can have a host")
    syntax = spelt(f"(?:{'|'.join(forms)}){_TAIL}")
    return all_of(syntax, sizes("Length", 0, _longest(node, context)))


def _longest(node: Node, context: Context) -> int | None:
    """A length is measured after Pydantic has filled in defaults, a slash and any elided zero."""
    _, most = context.lengths(node)
    defaults = [node.get("default_port"), node.get("default_path")]
    growth = 2 + sum(len(str(default)) + 1 for default in defaults if default is not None)
    return None if most is None else max(most - growth, 0)
