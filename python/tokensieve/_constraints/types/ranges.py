"""Bounds on numbers and times that are written inside strings, as patterns.

The patterns only compare. They rely on another to fix the syntax, with no leading zeros.
"""

from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal

from ..._errors import LimitError
from .context import Bound, Schema

_MOST_DIGITS = 1000
"""The size of a pattern is the square of this."""


def _exceeding(whole: str, fraction: str, or_equal: bool) -> str:
    """Matches the start of a text of the shape of `whole`, or longer, that is above the bound."""
    fraction = fraction.rstrip("0")
    choices = [f"[0-9]{{{len(whole) + 1}}}"] if whole.isdigit() else []
    for at, digit in enumerate(whole):
        if "0" <= digit < "9":
            rest = f"[0-9]{{{len(whole) - at - 1}}}" if whole.isdigit() else ""
            choices.append(f"{whole[:at]}[{int(digit) + 1}-9]{rest}")
    for at, digit in enumerate(fraction):
        if digit < "9":
            choices.append(rf"{whole}\.{fraction[:at]}[{int(digit) + 1}-9]")
    if not or_equal:
        choices.append(rf"{whole}\.{fraction}0*[1-9]")
    else:
        choices.append(rf"{whole}\.{fraction}" if fraction else whole)
    return f"(?:{'|'.join(choices)})"


def text_within(bound: Bound) -> Schema:
    """Compares texts of fixed width, such as dates, that may go on with a fraction."""
    whole, _, fraction = bound.value.partition(".")
    above = {"pattern": "^" + _exceeding(whole, fraction, bound.is_inclusive == bound.is_lower)}
    return above if bound.is_lower else {"not": above}


def numeral_within(bound: Bound, lead: str = "") -> Schema:
    """Compares signed decimal numerals, where `lead` stands between the sign and the digits."""
    value = Decimal(bound.value)
    if max(abs(value.adjusted()), len(value.as_tuple().digits)) > _MOST_DIGITS:
        raise LimitError(f"a bound on a decimal or a key may have {_MOST_DIGITS} digits")
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    return _signed(bound, value, lambda or_equal: lead + _exceeding(whole, fraction, or_equal))


def duration_within(bound: Bound) -> Schema:
    """Compares ISO durations without months or weeks, no part of which reaches the next unit."""
    size = abs(bound.value)
    counts = (*divmod(size.days, 365), *divmod(size.seconds // 60, 60))
    seconds, fraction = size.seconds % 60, f"{size.microseconds:06}"

    def exceeding(or_equal: bool) -> str:
        is_enough = or_equal and not seconds and not size.microseconds
        rest = "" if is_enough else f"T?{_exceeding(str(seconds), fraction, or_equal)}[0-9.]*S"
        for count, unit in zip(reversed(counts), "MHDY", strict=True):
            equal = f"T?{count}{unit}" if count else f"(?:T?0{unit})?"
            rest = f"(?:T?{_exceeding(str(count), '', False)}[0-9]*{unit}|{equal}{rest})"
        return f"P{rest}"

    return _signed(bound, bound.value // timedelta.resolution, exceeding)


def _signed(bound: Bound, value: Decimal, exceeding: Callable[[bool], str]) -> Schema:
    """`exceeding` matches the start of the sizes above that of `value`, or also equal to it."""
    if value == 0 and bound.is_lower and bound.is_inclusive:
        return {"pattern": "^[^-]"}
    is_negative = value < 0 or (value == 0 and bound.is_lower == bound.is_inclusive)
    keeps_outside = bound.is_lower != is_negative
    size = exceeding(bound.is_inclusive == keeps_outside)
    outside = {"pattern": f"^{'-' if is_negative else ''}{size}"}
    return outside if keeps_outside else {"not": outside}
