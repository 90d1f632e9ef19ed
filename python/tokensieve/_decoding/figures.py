"""Spelling a date, a time, an amount or a code in the way that a constraint allows.

Invariant: a spelling is sure only if it is the only one, and holds all that the text said.
"""

import datetime
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from itertools import count, product
from typing import NamedTuple

Test = Callable[[str], bool]

MOST_WORDS = 3
"""A text with more words than this is prose."""

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_WORD = re.compile(r"[^\W\d_]+")
_PIECE = re.compile(r"[0-9]+|[^\W\d_]+")
_ORDINAL = re.compile(r"(?<=[0-9])(?:st|nd|rd|th)\b(?: of\b)?")
_CLOCK = re.compile(r"\b([01]?[0-9])((?:[:.][0-9]{2}){0,2}) ?([ap])\.?m\b\.?", re.IGNORECASE)
_NUMERAL = re.compile(r"[0-9]+(?:[.,'\u2019_ \xa0\u202f][0-9]+)*")
_AMOUNT = re.compile(rf"(\D*?)([.,]?{_NUMERAL.pattern})(\D*)")
_PLAIN = re.compile(r"[0-9]+(?:\.[0-9]*)?")
_GROUPED = re.compile(r"[0-9]*|[1-9][0-9]{0,2}(\D)(?:[0-9]{2,3}\1)*[0-9]{3}")
# What may stand around an amount and leave its number as it is: a currency's code or sign.
_UNIT = re.compile(r"(?:\b[A-Z]{3}\b|[A-Z]{0,2}\$|[^\w()<>~\u2212-]|(?<=[.,])-)*")
_GAPS = ("-", ":", "/", ".", " ", "T", ",", "_", ") ", ")", ")-", ", ")
_LEADS = ("", "(", "#", "$")
_MOST_TRIES = 2000
_LEAST_DIGITS = 2
# A later year of two digits may be of either century.
_LAST_SURE_YEAR = "39"


class Spellings(NamedTuple):
    texts: list[str]
    is_sure: bool = False
    is_whole: bool = True
    """If not, each text is only the beginning of a value."""


def is_prose(text: str) -> bool:
    return len(_WORD.findall(text)) > MOST_WORDS


def respelt(text: str, begins: Test, is_value: Test, is_number: bool) -> Spellings:
    """The ways to write what `text` says. `begins` is whether some value begins with a text."""
    if not is_number and re.search("[0-9]", text) and is_value(text):
        return Spellings([text], is_sure=True)
    amounts, is_all = _amounts(text)
    found = [next(filter(is_value, spellings), None) for spellings in amounts]
    if texts := [each for each in found if each is not None]:
        return Spellings(texts, is_all and len(amounts) == 1)
    if is_number or not re.search("[0-9]", text):
        return Spellings([])

    plain = _CLOCK.sub(_in_24_hours, _ORDINAL.sub("", text))
    pieces = [each for each in _PIECE.findall(plain) if not _place_in(_WEEKDAYS, each)]
    # To drop the point of an amount would change it.
    gaps = _GAPS if amounts and len(pieces) > 1 and "." in amounts[0][0] else ("", *_GAPS)
    leads = ("+", *_LEADS) if "+" in text else ("-",) if re.match(r"\W*-", text) else _LEADS
    dates, rest = [*_dates(pieces[:3])], [each for each in pieces[3:] if each not in ("at", "T")]
    stamps = [date + rest for date in dates]
    # A date may have to do without its time, or a time be left for the model to finish.
    attempts = [([pieces], is_value), (stamps, is_value), (dates, is_value), (stamps, begins)]
    for at, (orders, ends) in enumerate(attempts):
        joined = (_joined(order, leads, gaps, begins, ends) for order in orders)
        if texts := [*dict.fromkeys(filter(None, joined))]:
            return Spellings(texts, at < 2 and len(texts) == 1, ends is is_value)
    return Spellings([])


def has_lost_its_point(number: str, amounts: Mapping[str, Set[Decimal]]) -> bool:
    """Whether `number` has the digits of one of the `amounts_in` a text, but not its value."""
    values = amounts.get(significant(number), ())
    has_point = any(value != value.to_integral_value() for value in values)
    return bool(has_point and _PLAIN.fullmatch(number) and Decimal(number) not in values)


def amounts_in(text: str) -> dict[str, set[Decimal]]:
    """The values that the numbers in `text` may have, by their significant digits."""
    found: dict[str, set[Decimal]] = {}
    for run in {*_NUMERAL.findall(text), *_NUMERAL.findall(text.replace(" ", ";"))}:
        if len(digits := significant(run)) >= _LEAST_DIGITS:
            found.setdefault(digits, set()).update(Decimal(each[0]) for each in _amounts(run)[0])
    return found


def significant(number: str) -> str:
    return re.sub(r"\D", "", number).strip("0")


def _amounts(text: str) -> tuple[list[list[str]], bool]:
    """The spellings of each number that `text` may be, and whether it says nothing more."""
    if (match := _AMOUNT.fullmatch(text)) is None:
        return [], False
    before, digits, after = match.groups()
    if before[-1:].isalpha() and digits[0] in ".,":
        digits = digits[1:]
    sign = "-" * bool(re.search(r"(?<!\w)[-\u2212]", before))
    around = (re.sub("[-\u2212]", "", before, count=len(sign)), after)
    readings = [(digits, "")] if _GROUPED.fullmatch(digits) else []
    if parts := re.fullmatch(r"(.*)([.,])([0-9]+)", digits):
        whole, point, fraction = parts.groups()
        # A lone comma before three digits is one of thousands. A point there may be either.
        if point not in whole and _GROUPED.fullmatch(whole) and not (readings and point == ","):
            readings.append((whole, fraction))
    numbers = [_numbers(sign, re.sub(r"\D", "", whole), fraction) for whole, fraction in readings]
    return numbers, all(map(_UNIT.fullmatch, around))


def _numbers(sign: str, whole: str, fraction: str) -> list[str]:
    wholes = dict.fromkeys([whole or "0", whole.lstrip("0") or "0"])
    fractions = dict.fromkeys([fraction, (short := fraction.rstrip("0")), short.ljust(2, "0")])
    return [
        f"{sign}{first}{point}{last}" if last else sign + first
        for point in ".,"
        for first in wholes
        for last in fractions
    ]


def _in_24_hours(clock: re.Match[str]) -> str:
    return f"{int(clock[1]) % 12 + 12 * (clock[3] in 'pP')}{clock[2] or ':00'}"


def _place_in(names: str, word: str) -> int:
    """The number of the name that `word` is or abbreviates, or 0."""
    found = (at for at, name in enumerate(names.split(), 1) if name.startswith(word.lower()))
    return next(found, 0) if len(word) > 2 else 0


def _dates(pieces: Sequence[str]) -> Iterator[list[str]]:
    """Each date that three pieces may be, in each of the usual orders."""
    for places in ((2, 0, 1), (2, 1, 0), (0, 1, 2)) if len(pieces) == 3 else ():
        year, month, day = (pieces[at] for at in places)
        years = [year] * (len(year) == 4)
        if len(year) == 2 and places[0]:
            years = [f"20{year}"] + [f"19{year}"] * (year > _LAST_SURE_YEAR)
        # A word of another language may be any month.
        named = _place_in(_MONTHS, month)
        months = [month] if month.isdigit() else map(str, [named] if named else range(1, 13))
        for date in product(years, months, [day]):
            with suppress(ValueError, OverflowError):
                datetime.date(*map(int, date))
                y, m, d = (each.zfill(2) for each in date)
                yield from ([y, m, d], [m, d, y], [d, m, y])


def _joined(
    pieces: Sequence[str], leads: Sequence[str], gaps: Sequence[str], begins: Test, ends: Test
) -> str | None:
    """The first text that has `pieces` in their order, with nothing but punctuation between."""
    tries = count()

    def search(text: str, at: int) -> str | None:
        if at == len(pieces):
            return text if ends(text) else None
        piece = pieces[at]
        forms = (piece.zfill(2),) if piece.isdigit() else (piece.upper(), piece.lower())
        for gap in gaps if at else leads:
            for form in dict.fromkeys((piece, *forms)):
                can_go_on = next(tries) < _MOST_TRIES and begins(text + gap + form)
                if can_go_on and (found := search(text + gap + form, at + 1)):
                    return found
        return None

    return search("", 0)
