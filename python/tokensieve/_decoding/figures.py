"""Spelling a date, a time, an amount or a code in the way that a constraint allows.

Invariant: a spelling is sure only if it is the only one, and holds all that the text said.
"""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import count, product
from typing import NamedTuple

Test = Callable[[str], bool]
Amounts = dict[str, dict[Decimal, str]]
"""The numbers in a text, by their significant digits: each value, and how it is spelt there."""

MOST_WORDS = 3
"""A text with more words than this is prose."""

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_WORD = re.compile(r"[^\W\d_]+")
# Digits or a word, after any punctuation.
_PIECE = re.compile(r"([\W_]*)([0-9]+|[^\W\d_]+)")
_MINUSES = str.maketrans(dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-"))
_ORDINAL = re.compile(r"(?<=[0-9])(?:st|nd|rd|th)\b(?: of\b)?")
_CLOCK = re.compile(r"\b([01]?[0-9])((?:[:.][0-9]{2}){0,2}) ?([ap])\.?m\b\.?", re.IGNORECASE)
_NUMERAL = re.compile(r"[0-9]+(?:[.,'\u2019_ \xa0\u202f][0-9]+)*")
_AMOUNT = re.compile(rf"(\D*?)([.,]?{_NUMERAL.pattern})(\D*)")
_PLAIN = re.compile(r"[0-9]+(?:\.[0-9]*)?")
_GROUPED = re.compile(r"[0-9]*|[1-9][0-9]{0,2}(\D)(?:[0-9]{2,3}\1)*[0-9]{3}")
# What may stand around an amount and leave its number as it is: a currency's code or sign.
_UNIT = re.compile(
    r"""(?:\b[A-Z]{3}\b|[A-Z]{0,2}\$|[\s\xa2-\xa5\u0e3f\u20a0-\u20c0%#*`'".,:;]|(?<=[.,])-)*"""
)
_OPERATOR = re.compile(r"[*=<>~^\xb1\xd7\xf7\u2200-\u22ff]")
_GAPS = ("", "-", ":", "/", ".", " ", "T", ",", "_", ") ", ")", ")-", ", ")
_LEADS = ("", "(", "#", "$")
_MOST_TRIES = 2000
_LEAST_DIGITS, _LEAST_START = 2, 5
# A later year of two digits may be of either century.
_LAST_SURE_YEAR = "39"


class _Piece(NamedTuple):
    gap: str
    """The punctuation that the draft has before it."""
    text: str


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
    text = text.translate(_MINUSES)
    amounts, is_all = _amounts(text)
    has_pieces = (
        not is_number and re.search("[0-9]", text) and not _OPERATOR.search(text.strip("*"))
    )
    if has_pieces and (match := _AMOUNT.fullmatch(text)):
        # An amount stays whole, with its words if the constraint has room for them.
        before, after = _pieces(match[1]), _pieces(match[3])
        gap = _pieces(match[1] + "0")[-1].gap

        def framed(number: str) -> str | None:
            whole = _Piece(gap.replace("-", "") if number[0] == "-" else gap, number)
            return _joined([*before, whole, *after], _LEADS, begins, is_value, pads=False)

        if texts := _first_of_each(amounts, framed):
            return Spellings(texts, len(amounts) == 1 and (is_all or bool(before or after)))
    if texts := _first_of_each(amounts, lambda number: number if is_value(number) else None):
        return Spellings(texts, is_all and len(amounts) == 1)
    if not has_pieces:
        return Spellings([])

    leads = ("-",) if re.match(r"\W*-", text) else _LEADS
    # To pad the digit after a point would change it.
    pads = not re.fullmatch(r"\D*[0-9]+[.,][0-9]\D*", text)
    pieces = _pieces(_CLOCK.sub(_in_24_hours, _ORDINAL.sub("", text)))
    dated = [each for each in pieces if not _place_in(_WEEKDAYS, each.text)]
    dates, rest = [*_dates(dated[:3])], [each for each in dated[3:] if each.text not in ("at", "T")]
    stamps = [date + rest for date in dates]

    def is_faithful(spelling: str) -> bool:
        return is_value(spelling) and not _is_another_number(spelling, text, is_value)

    # A date may have to do without its time, or a time be left for the model to finish.
    own = [dated if dates else pieces]
    attempts = [(own, is_faithful), (stamps, is_value), (dates, is_value), (stamps, begins)]
    for at, (orders, ends) in enumerate(attempts):
        joined = (_joined(order, leads, begins, ends, pads) for order in orders)
        if texts := [*dict.fromkeys(filter(None, joined))]:
            return Spellings(texts, at < 2 and len(texts) == 1, ends is not begins)
    return Spellings([])


def _first_of_each(amounts: list[list[str]], spell: Callable[[str], str | None]) -> list[str]:
    found = (next(filter(None, map(spell, numbers)), None) for numbers in amounts)
    return [each for each in found if each is not None]


def _pieces(text: str) -> list[_Piece]:
    return [_Piece(*each) for each in _PIECE.findall(text)]


def _is_another_number(spelling: str, text: str, is_value: Test) -> bool:
    """Whether `spelling` has made one amount of the separate runs of digits in `text`."""
    runs, match = re.findall("[0-9]+", text), _AMOUNT.fullmatch(spelling)
    if len(runs) < 2 or not match or not _amounts(spelling)[0]:
        return False
    if _amounts(text)[0] or not match[2].isdigit():
        # Those of its spellings that keep the value have been tried.
        return match[2] not in text
    # Only where the first run would not do alone is this a code, such as a telephone number.
    return is_value(match[1] + runs[0] + match[3])


def misplaced(number: str, amounts: Amounts) -> str | None:
    """The one of `amounts` whose digits `number` has, with the point lost or in another place."""
    if not _PLAIN.fullmatch(number):
        return None
    digits, value = significant(number), Decimal(number)
    # A model that has lost the point may go on to write more digits.
    starts = (digits[:size] for size in range(len(digits) - 1, _LEAST_START - 1, -1))
    key = next((each for each in (digits, *starts) if each in amounts), "")
    found = amounts.get(key, {})
    if any(each == value if key == digits else int(each) == int(value) for each in found):
        return None
    return next((text for each, text in found.items() if each != int(each)), None)


def amounts_in(text: str) -> Amounts:
    found: Amounts = {}
    for run in dict.fromkeys([*_NUMERAL.findall(text), *_NUMERAL.findall(text.replace(" ", ";"))]):
        if len(digits := significant(run)) >= _LEAST_DIGITS:
            found.setdefault(digits, {}).update({Decimal(it[0]): run for it in _amounts(run)[0]})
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
    sign = "-" * bool(re.search(r"(?<!\w)-", before))
    around = (before.replace(sign or "+", "", 1), after)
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
    grouped = re.sub(r"(?<=[0-9])(?=(?:[0-9]{3})+$)", ",", whole.lstrip("0") or "0")
    heads = [*product(".,", wholes), (".", grouped)]
    numbers = (
        f"{sign}{first}{point}{last}" if last else sign + first
        for point, first in heads
        for last in fractions
    )
    return [*dict.fromkeys(numbers)]


def _in_24_hours(clock: re.Match[str]) -> str:
    return f"{int(clock[1]) % 12 + 12 * (clock[3] in 'pP')}{clock[2] or ':00'}"


def _place_in(names: str, word: str) -> int:
    """The number of the name that `word` is or abbreviates, or 0."""
    found = (at for at, name in enumerate(names.split(), 1) if name.startswith(word.lower()))
    return next(found, 0) if len(word) > 2 else 0


def _dates(pieces: Sequence[_Piece]) -> Iterator[list[_Piece]]:
    """Each date that three pieces may be, in each of the usual orders."""
    if len(pieces) != 3 or pieces[1].gap == ":":
        return
    for places in ((2, 0, 1), (2, 1, 0), (0, 1, 2)):
        year, month, day = (pieces[at].text for at in places)
        years = [year] * (len(year) == 4)
        if len(year) == 2 and places[0]:
            years = [f"20{year}"] + [f"19{year}"] * (year > _LAST_SURE_YEAR)
        # A word of another language may be any month.
        named = _place_in(_MONTHS, month)
        months = [month] if month.isdigit() else map(str, [named] if named else range(1, 13))
        for date in product(years, months, [day]):
            with suppress(ValueError, OverflowError):
                datetime.date(*map(int, date))
                y, m, d = (_Piece("", each.zfill(2)) for each in date)
                yield from ([y, m, d], [m, d, y], [d, m, y])


def _joined(
    pieces: Sequence[_Piece], leads: Sequence[str], begins: Test, ends: Test, pads: bool
) -> str | None:
    """The first text that has `pieces` in their order, with nothing but punctuation between."""
    tries = count()

    def search(text: str, at: int) -> str | None:
        if at == len(pieces):
            return text if ends(text) else None
        own, piece = pieces[at]
        is_padded = pads and piece.isdigit()
        forms = (piece.zfill(2),) if is_padded else (piece.upper(), piece.lower())
        if not at:
            gaps = ("+", *leads) if "+" in own else (own, *leads) if own == "$" else leads
        elif "+" in own or own.endswith(" -"):
            # A sign, as before a time zone, is no mere separator.
            gaps = (own, own.strip())
        else:
            gaps = (own, *own.split(), *_GAPS)
        for gap in dict.fromkeys(gaps):
            for form in dict.fromkeys((piece, *forms)):
                can_go_on = next(tries) < _MOST_TRIES and begins(text + gap + form)
                if can_go_on and (found := search(text + gap + form, at + 1)):
                    return found
        return None

    return search("", 0)
