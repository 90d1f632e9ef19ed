"""Bounds on numbers and times that are written inside strings, as patterns.

The patterns only compare. They rely on another to fix the syntax, with no leading zeros.
"""

from decimal import Decimal

from .place import Bound, Schema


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
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    if value == 0 and bound.is_lower and bound.is_inclusive:
        return {"pattern": "^[^-]"}
    is_negative = value < 0 or (value == 0 and bound.is_lower == bound.is_inclusive)
    keeps_outside = bound.is_lower != is_negative
    digits = _exceeding(whole, fraction, bound.is_inclusive == keeps_outside)
    outside = {"pattern": f"^{'-' if is_negative else ''}{lead}{digits}"}
    return outside if keeps_outside else {"not": outside}
