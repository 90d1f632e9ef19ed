"""Strings that are Base64 of bytes, or of text."""

import math
import string

from .context import Schema, all_of, any_of, sizes, spelt

# Text is UTF-8 unless some byte begins one of these runs of bits, in which x is either bit.
_ANY = "xxxxxxxx"
_NOT_UTF8 = (
    # A byte that continues a character that is already whole.
    "0xxxxxxx10",
    f"110xxxxx{_ANY}10",
    f"1110xxxx{_ANY * 2}10",
    f"11110xxx{_ANY * 3}10",
    # A character that is too long for its value, a surrogate, or past U+10FFFF.
    *("1100000", "11100000100", "111100001000", "11101101101"),
    *("111101001001", "11110100101", "11110101", "1111011", "11111"),
)
_UNFINISHED = ("11xxxxxx", f"111xxxxx{_ANY}", f"1111xxxx{_ANY * 2}")
"""A byte that begins with 10 must follow each of these."""


def base64(symbols: str, least: int, most: int | None) -> Schema:
    """Padded Base64 of `least` to `most` bytes, whose alphabet ends with `symbols`."""
    digit = "[A-Za-z0-9_-]" if "-" in symbols else f"[A-Za-z0-9{symbols}]"
    endings = ("", f"{digit}[AQgw]==", f"{digit}{{2}}[AEIMQUYcgkosw048]=")
    choices = []
    for spare, ending in enumerate(endings):
        shortest = 4 * max(math.ceil((least - spare) / 3), 0) + 4 * bool(spare)
        longest = None if most is None else 4 * ((most - spare) // 3) + 4 * bool(spare)
        syntax = spelt(f"(?:{digit}{{4}})*{ending}")
        choices.append(all_of(syntax, sizes("Length", shortest, longest)))
    return any_of(choices)


def base64_text(symbols: str, least: int, most: int | None) -> Schema:
    """The same for UTF-8. A `least` above 1 counts characters, so those are then ASCII."""
    runs = ["1"] if least > 1 else [*_NOT_UTF8, *(a + b for a in _UNFINISHED for b in ("0", "11"))]
    # Four digits hold three bytes. Where the last byte is missing, padding has zeros in its place.
    faults = [_digits(_ANY * before + run, symbols) for run in runs for before in range(3)]
    faults += [_digits(_ANY * (-len(run) // 8 % 3) + run, symbols) + "$" for run in _UNFINISHED]
    pattern = f"^(?:{_digits('10', symbols)}|(?:....)*(?:{'|'.join(faults)}))"
    return all_of(base64(symbols, least, most), {"not": {"pattern": pattern}})


def _digits(bits: str, symbols: str) -> str:
    """A pattern for the digits whose bits begin with `bits`."""
    alphabet = string.ascii_uppercase + string.ascii_lowercase + string.digits + symbols
    sets = []
    for at in range(0, len(bits), 6):
        wanted = bits[at : at + 6]
        fitting = "".join(
            digit
            for value, digit in enumerate(alphabet)
            if all(bit in ("x", own) for bit, own in zip(wanted, f"{value:06b}", strict=False))
        )
        sets.append("." if len(fitting) == 64 else "[" + fitting.replace("-", r"\-") + "]")
    return "".join(sets)
