"""Integers, floats, decimals, fractions and complex numbers.

The masks compare exact decimals, while Pydantic first rounds a JSON number to a double. Rounding
keeps order, so an inclusive bound that is itself an admitted double is safe.
"""

import math
import sys
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

from .context import BOUNDS, Bound, Context, Schema, all_of, any_of, spelt
from .nodes import Node
from .ranges import numeral_within

_STRING_DIGITS = 40
"""Stops a runaway number inside a string, which `max_digits` does not reach."""

_MOST_SHARED_DIGITS = 100
"""Up to this `max_digits`, the point may stand anywhere among the digits."""

_DOUBLE_DIGITS = 15
"""A double keeps every decimal of this many digits."""

_CONTEXT_DIGITS = 28
"""The precision of the `decimal` module's default context, in which Pydantic divides."""

_TOLERATED_MULTIPLES = 4_000_000
"""Pydantic lets a float miss a multiple by 1e-9. Above this, rounding alone can miss by more."""


def integer(node: Node, context: Context) -> Schema:
    context.expect(node, *BOUNDS, "multiple_of")
    bounds = _exact_bounds(node, context)
    if not context.is_key:
        return _number("integer", bounds, _divisors(node, context))
    _expect_no_divisor(node, context)
    syntax = spelt("0", f"-?[1-9][0-9]{{0,{_digits_for(bounds) - 1}}}")
    return all_of(syntax, *map(numeral_within, bounds))


def floating(node: Node, context: Context) -> Schema:
    context.expect(node, *BOUNDS, "multiple_of")
    context.expect_one_spelling(node)
    bounds = _exact_bounds(node, context)
    for divisor in context.values(node, "multiple_of"):
        bounds += _below(_float_multiples_end(divisor, context))
    # Pydantic rounds the bound too.
    bounds += [bound._replace(value=_exact(float(bound.value))) for bound in bounds]
    doubles = _doubles(bounds)
    if not context.is_key:
        return _number("number", doubles, _divisors(node, context))
    _expect_no_divisor(node, context)
    syntax = spelt(_numeral(_STRING_DIGITS, _STRING_DIGITS))
    return all_of(syntax, *(numeral_within(b._replace(value=repr(b.value))) for b in doubles))


def decimal(node: Node, context: Context) -> Schema:
    context.expect(node, *BOUNDS, "multiple_of", "max_digits", "decimal_places")
    context.expect_one_spelling(node)
    bounds = _exact_bounds(node, context)
    rounded = (bound for bound in context.bounds(node) if _rounds(bound, context))
    bounds += [bound._replace(value=Decimal(bound.value)) for bound in rounded]
    divisors = _divisors(node, context)
    shapes = list(_decimal_shapes(node, context, bounds))
    choices = []
    if all(_is_power_of_ten(divisor) and divisor <= 1 for divisor in divisors):
        choices.append(_decimal_strings(shapes, bounds, divisors))
    elif context.is_key:
        _expect_no_divisor(node, context)
    if not context.is_key:
        choices += (_decimal_numbers(*shape, bounds, divisors) for shape in shapes)
    return any_of(choices)


def fraction(node: Node, context: Context) -> Schema:
    context.expect(node)
    context.expect_one_spelling(node)
    if context.bounds(node) or context.values(node, "multiple_of"):
        raise context.refusal("bounds and `multiple_of` cannot be enforced on a fraction")
    positive = f"[1-9][0-9]{{0,{_STRING_DIGITS - 1}}}"
    text = spelt("0", f"-?{positive}(?:/{positive})?")
    return text if context.is_key else any_of([text, {"type": "integer"}])


def complex_number(node: Node, context: Context) -> Schema:
    context.expect(node)
    context.expect_one_spelling(node)
    part = r"(?:0|[1-9][0-9]{0,16})(?:\.[0-9]{1,21})?(?:e[+-]?[0-9]{1,2})?"
    return spelt(f"-?{part}(?:j|[+-]{part}j)?")


def _exact(number: Any) -> Decimal:
    """A number as it was written: a float stands for its shortest spelling."""
    if isinstance(number, Fraction):
        return Decimal(number.numerator) / number.denominator
    return Decimal(str(number)) if isinstance(number, float) else Decimal(number)


def _rounds(bound: Bound, context: Context) -> bool:
    """Whether a check outside the node compares with the binary value of this bound."""
    is_checked = any(check.value is bound.value for check in context.checks)
    return is_checked and isinstance(bound.value, float) and math.isfinite(bound.value)


def _exact_bounds(node: Node, context: Context) -> list[Bound]:
    bounds = []
    for bound in context.bounds(node):
        exact = bound._replace(value=_exact(bound.value))
        if exact.value.is_finite():
            bounds.append(exact)
        elif exact.value.is_nan() or not exact.admits(0):
            raise context.refusal(f"no number lies within the bound {bound.value}")
    return bounds


def _divisors(node: Node, context: Context) -> list[Decimal]:
    return [_exact(divisor).copy_abs() for divisor in context.values(node, "multiple_of")]


def _expect_no_divisor(node: Node, context: Context) -> None:
    if context.values(node, "multiple_of"):
        raise context.refusal("`multiple_of` cannot be enforced on the key of a dict")


def _number(kind: str, bounds: list[Bound], divisors: list[Decimal]) -> Schema:
    parts: list[Schema] = [{"type": kind}]
    for bound in bounds:
        name = "minimum" if bound.is_lower else "maximum"
        parts.append({name if bound.is_inclusive else f"exclusive{name.title()}": bound.value})
    return all_of(*parts, *({"multipleOf": divisor} for divisor in divisors))


def _below(size: Decimal) -> list[Bound]:
    return [Bound(size.copy_negate(), True, False), Bound(size, False, False)]


def _power_of_ten(exponent: int) -> Decimal:
    return Decimal((0, (1,), exponent))


def _is_power_of_ten(number: Decimal) -> bool:
    return number == _power_of_ten(number.adjusted())


def _last_place(number: Decimal) -> int:
    return int(number.normalize().as_tuple().exponent)


def _doubles(bounds: list[Bound]) -> list[Bound]:
    """The outermost doubles whose shortest spellings `bounds` admit."""
    largest = sys.float_info.max
    if any(bound.value.adjusted() >= sys.float_info.max_10_exp for bound in bounds):
        # The limit on digits grows to fit such a bound, and would then reach infinity.
        bounds = [*bounds, *_below(Decimal(largest))]
    doubles = []
    for is_lower, tightest, inward in ((True, max, math.inf), (False, min, -math.inf)):
        if side := [bound for bound in bounds if bound.is_lower == is_lower]:
            double = max(-largest, min(float(tightest(b.value for b in side)), largest))
            while abs(double) < largest and not all(b.admits(_exact(double)) for b in side):
                double = math.nextafter(double, inward)
            doubles.append(Bound(double, is_lower, True))
    return doubles


def _float_multiples_end(divisor: Any, context: Context) -> Decimal:
    """The size below which Pydantic recognises every multiple of `divisor`."""
    binary = Fraction(float(divisor))
    if binary == _exact(divisor):
        return Decimal(2**sys.float_info.mant_dig // binary.denominator)
    if any(check.name == "multiple_of" for check in context.checks):
        raise context.refusal(
            f"`multiple_of={divisor}` after a validator or on a union needs exact floats; "
            "put it directly on the float"
        )
    return Decimal(_TOLERATED_MULTIPLES)


def _digits_for(bounds: list[Bound]) -> int:
    return max([_STRING_DIGITS, *(abs(bound.value.adjusted()) + 2 for bound in bounds)])


def _numeral(whole: int, places: int) -> str:
    """Signed numerals with at most these many digits before and after the point."""
    tail = rf"\.[0-9]{{1,{places}}}" if places else ""
    if whole <= 0:
        # Pydantic counts one whole digit in "0", and none in "0.0".
        return f"-?0{tail}" if places else r"[^\s\S]"
    return f"-?(?:0|[1-9][0-9]{{0,{whole - 1}}})" + (f"(?:{tail})?" if places else "")


def _decimal_shapes(
    node: Node, context: Context, bounds: list[Bound]
) -> Iterator[tuple[int | None, int | None]]:
    """The limits on digits before and after the point, one pair of which a decimal must obey."""
    total = min(context.values(node, "max_digits"), default=None)
    places = min(context.values(node, "decimal_places"), default=None)
    if total is None:
        yield None, places
    elif places is None and total > _MOST_SHARED_DIGITS:
        whole = min(_digits_for(bounds), total)
        yield whole, min(_digits_for(bounds), total - whole)
    elif places is None:
        yield from ((total - after, after) for after in range(total + 1))
    else:
        yield max(total - places, 0), min(places, total)


def _decimal_strings(
    shapes: list[tuple[int | None, int | None]], bounds: list[Bound], divisors: list[Decimal]
) -> Schema:
    is_free = shapes == [(None, None)] and not bounds and not divisors
    patterns = [_numeral(1, _STRING_DIGITS) + "E[+-][0-9]{1,3}"] if is_free else []
    for whole, places in shapes:
        whole, places = (_digits_for(bounds) if n is None else n for n in (whole, places))
        for divisor in divisors:
            whole = min(whole, _CONTEXT_DIGITS + divisor.adjusted())
            places = min(places, -divisor.adjusted())
        patterns.append(_numeral(whole, places))
    return all_of(spelt(*patterns), *map(numeral_within, bounds))


def _decimal_numbers(
    whole: int | None, places: int | None, bounds: list[Bound], divisors: list[Decimal]
) -> Schema:
    ends = [] if whole is None else [whole]
    ends += (_DOUBLE_DIGITS + _last_place(divisor) for divisor in divisors)
    if ends:
        bounds = [*bounds, *_below(_power_of_ten(min(ends)))]
    if places is not None:
        divisors = [*divisors, _power_of_ten(-places)]
    schema = _number("number", _doubles(bounds), divisors)
    return {**schema, "not": {"const": 0}} if whole == 0 else schema
