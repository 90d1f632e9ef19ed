"""What a server's operator sets through the environment."""

import os

from .._display import brief
from .._errors import Error
from .._native import set_limits
from .cache import DEFAULT_BYTES

_MOST_DIGITS = 30


def apply_settings() -> int:
    """Sets this process's limits, and returns the cache's size in bytes.

    Each of a server's processes that reads constraints calls it at start-up.
    """
    megabytes = os.environ.get("TOKENSIEVE_CACHE_MB", "").strip()
    cache_bytes = _number("TOKENSIEVE_CACHE_MB", megabytes) << 20 if megabytes else DEFAULT_BYTES
    limits = {}
    for item in filter(str.strip, os.environ.get("TOKENSIEVE_LIMITS", "").split(",")):
        name, equals, value = map(str.strip, item.partition("="))
        if not equals or name in limits:
            raise Error(
                "TOKENSIEVE_LIMITS must name each limit once, as in "
                f"'compile_work=20000000,nesting=256', but it has {brief(item)}"
            )
        limits[name] = _number(f"{brief(name)} in TOKENSIEVE_LIMITS", value)
    try:
        set_limits(**limits)
    except (TypeError, ValueError) as error:
        raise Error(f"in TOKENSIEVE_LIMITS: {error}") from None
    return cache_bytes


def _number(subject: str, text: str) -> int:
    if not text.isdecimal() or len(text) > _MOST_DIGITS:
        raise Error(f"{subject} must be a whole number, not {brief(text)}")
    return int(text)
