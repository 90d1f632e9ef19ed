"""Dates, times and durations, as the ISO 8601 strings that Python's types can hold.

The standard formats are wider: they have a year 0, leap seconds and durations of any size.
"""

import datetime as dt
import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

from pydantic import TypeAdapter

from .context import BOUNDS, Bound, Context, Schema, all_of, any_of, spelt
from .nodes import Node
from .ranges import duration_within, numeral_within, text_within

_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_DAY = (
    "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])"
    "|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
_DATE = f"(?:{_YEAR}-{_DAY}|(?:[0-9]{{2}}{_FOURTH}|{_FOURTH}00)-02-29)"
_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_FRACTION = r"(?:\.[0-9]{1,6})?"
_TIME = f"{_MINUTE}:[0-5][0-9]{_FRACTION}"
_OFFSET = f"(?:Z|[+-]{_MINUTE})"

_SECOND_DIGITS = 9
_UNITS = (("P", "D", 86_400, 8), ("PT", "H", 3_600, 5), ("PT", "M", 60, 7))
"""What stands before and after a count, its unit in seconds, and the digits that Pydantic takes."""

_CARRIED = spelt(
    "-?P(?!$)(?:[1-9][0-9]{0,4}Y)?(?:(?:[1-9]?[0-9]|[12][0-9]{2}|3[0-5][0-9]|36[0-4])D)?"
    f"(?:T(?!$)(?:(?:1?[0-9]|2[0-3])H)?(?:[1-5]?[0-9]M)?(?:[1-5]?[0-9]{_FRACTION}S)?)?"
)
"""Durations as Pydantic writes them: no part reaches the next unit."""


def date(node: Node, context: Context) -> Schema:
    context.expect(node, *BOUNDS)
    bounds = _bounds(node, context, dt.date)
    if "now_op" in node:
        bounds.append(Bound(dt.date.today(), node["now_op"] == "future", False))
    return all_of(spelt(_DATE), *(text_within(b._replace(value=str(b.value))) for b in bounds))


def time(node: Node, context: Context) -> Schema:
    return _clock(node, context, _TIME, _bounds(node, context, dt.time))


def datetime(node: Node, context: Context) -> Schema:
    schema = _clock(node, context, f"{_DATE}T{_TIME}", _bounds(node, context, dt.datetime))
    if "now_op" not in node:
        return schema
    # No offset moves a time by a whole day.
    is_future = node["now_op"] == "future"
    day = dt.datetime.now(dt.timezone.utc).date() + dt.timedelta(days=1 if is_future else -1)
    edge = f"{day}T23:59:59.999999" if is_future else f"{day}T00:00:00"
    return all_of(schema, text_within(Bound(edge, is_future, False)))


def timedelta(node: Node, context: Context) -> Schema:
    context.expect(node, *BOUNDS)
    context.expect_one_spelling(node)
    bounds = _bounds(node, context, dt.timedelta)
    if any(bound.value or not bound.is_lower for bound in bounds):
        return any_of([all_of(_CARRIED, *map(duration_within, bounds)), *_single_units(bounds)])
    count = "[0-9]{1,5}"
    seconds = f"[0-9]{{1,{_SECOND_DIGITS}}}{_FRACTION}S"
    clock = f"T(?:{count}H(?:{count}M)?(?:{seconds})?|{count}M(?:{seconds})?|{seconds})"
    days = f"(?:{count}Y(?:{count}M)?(?:{count}D)?|{count}M(?:{count}D)?|{count}[DW])"
    signs = ({"pattern": "^P"} for _ in bounds)
    nonzero = ({"pattern": "[1-9]"} for bound in bounds if not bound.is_inclusive)
    return all_of(spelt(f"-?P(?:{days}(?:{clock})?|{clock})"), *signs, *nonzero)


def _bounds(node: Node, context: Context, kind: type[Any]) -> list[Bound]:
    """The bounds as instances of `kind`: Pydantic also takes strings and numbers for them."""
    return [
        bound._replace(value=TypeAdapter(kind).validate_python(bound.value))
        for bound in context.bounds(node)
    ]


def _clock(node: Node, context: Context, syntax: str, bounds: list[Bound]) -> Schema:
    """Times within bounds. Texts compare as their times do only if all have the same offset."""
    context.expect(node, *BOUNDS)
    context.expect_one_spelling(node)
    wanted = node.get("tz_constraint")
    offsets = [bound.value.utcoffset() for bound in bounds if bound.value.utcoffset() is not None]
    if isinstance(wanted, int):
        offsets.insert(0, dt.timedelta(seconds=wanted))
    if wanted == "naive" or (context.checks and not offsets):
        zone = ""
    elif offsets:
        zone = _offset(offsets[0], context)
        bounds = [b._replace(value=_moved(b.value, offsets[0], context)) for b in bounds]
    else:
        zone = _OFFSET if wanted == "aware" else f"{_OFFSET}?"
    walls = (b._replace(value=b.value.replace(tzinfo=None).isoformat()) for b in bounds)
    return all_of(spelt(syntax + zone), *map(text_within, walls))


def _offset(offset: dt.timedelta, context: Context) -> str:
    minutes, seconds = divmod(abs(offset), dt.timedelta(minutes=1))
    if seconds:
        raise context.refusal("an offset from UTC must be a whole number of minutes")
    if not minutes:
        return r"(?:Z|\+00:00)"
    return f"[{'-' if offset < dt.timedelta() else '+'}]{minutes // 60:02}:{minutes % 60:02}"


def _moved(moment: dt.datetime | dt.time, offset: dt.timedelta, context: Context) -> Any:
    if moment.utcoffset() in (None, offset):
        return moment
    if isinstance(moment, dt.time):
        raise context.refusal("the bounds of a time must have the same offset from UTC")
    return moment.astimezone(dt.timezone(offset))


def _single_units(bounds: list[Bound]) -> list[Schema]:
    """Durations within bounds, as a count of days, hours, minutes or seconds."""
    microsecond = dt.timedelta(microseconds=1)
    exact = [b._replace(value=Decimal(f"{b.value // microsecond}e-6")) for b in bounds]
    syntax = spelt(f"-?PT(?:0|[1-9][0-9]{{0,{_SECOND_DIGITS - 1}}}){_FRACTION}S")
    choices = [all_of(syntax, *(numeral_within(bound, "PT") for bound in exact))]
    for lead, mark, seconds, digits in _UNITS:
        counts = (numeral_within(_in_units(bound, seconds), lead) for bound in exact)
        choices.append(all_of(spelt(f"-?{lead}[1-9][0-9]{{0,{digits - 1}}}{mark}"), *counts))
    return choices


def _in_units(bound: Bound, seconds: int) -> Bound:
    count = Fraction(bound.value) / seconds
    if count.denominator == 1:
        return bound._replace(value=count.numerator)
    return Bound(math.ceil(count) if bound.is_lower else math.floor(count), bound.is_lower, True)
