"""Where a reply may be cut without becoming another answer."""

import re

from .._holes import Hole

# Each matches the last character that is kept, and the beginning of the rest.
_RUN = re.compile(r"[^\W\d_]{2}|\d{2}")
_COMPOUND = re.compile(r"[^\W\d_](?:\w|['\u2019-][^\W\d_])|\d(?:[.,]|[eE][+-]?)\d")


def splits_word(hole: Hole, kept: str, rest: str, has_parts: bool) -> bool:
    """Whether ending `hole` between `kept` and `rest` makes a word or a number into another.

    If `has_parts`, a hole may be one part of a compound, such as the 3 of 3.11.
    """
    seam = kept[-1:] + rest
    if not kept or not (_RUN.match(seam) or (not has_parts and _COMPOUND.match(seam))):
        return False
    # Free text that is limited by its length is meant to be cut anywhere.
    others = "\ufffd " if kept[-1].isalpha() else "\ufffd"
    return not any(
        all(language.matches(kept[:-1] + other) for language in hole.languages) for other in others
    )
