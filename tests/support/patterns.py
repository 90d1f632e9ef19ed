"""Random regular expressions, and the short texts that tell them apart."""

import itertools
import random

_ATOMS = [
    *"aaab1 é😀.",
    *[r"\n", r"\.", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\x61", r"\u00e9", r"A", r"K"],
    *["[ab]", "[^a]", "[a-k]", "[à-ÿ]", "[A-Z1]", "[-a]"],
    *[r"[^\n]", r"[\d\s]", r"[^\W_]", r"[^\x00-\x7f]", r"[\s\S]", r"[\]a]"],
]
_ASSERTIONS = ["^", "$", r"\b", r"\B"]
_QUANTIFIERS = ["*", "+", "?", "{2}", "{0}", "{0,2}", "{1,3}", "{2,}", "{2,4}", "*?", "+?", "??"]

# The Kelvin sign folds to k, and the last three are Unicode's digit, space and line break.
_COMMON, _RARE = "ab1 \n", "aAkK\u212aéÉ😀._-]\r٣\xa0\u2028"


def random_pattern(rng: random.Random, python: bool, depth: int = 3) -> str:
    """In Python's dialect, or else in that of ECMA-262."""

    def part(depth):
        kind = rng.random() if depth else 0
        if kind < 0.2:
            return rng.choice(_ATOMS) + rng.choice(["", "", rng.choice(_QUANTIFIERS)])
        if kind < 0.3:
            return rng.choice(_ASSERTIONS + [r"\A", r"\Z"] * python)
        if kind < 0.55:
            return "".join(part(depth - 1) for _ in range(rng.randint(2, 3)))
        if kind < 0.68:
            return f"({part(depth - 1)}|{rng.choice([part(depth - 1)] * 4 + [''])})"
        if kind < 0.82:
            return f"(?:{part(depth - 1)}){rng.choice(_QUANTIFIERS)}"
        if kind < 0.95 or not python:
            return f"(?{rng.choice(['=', '!', '<=', '<!'])}{part(depth - 1)})"
        return f"(?{rng.choice(['i', 's', 'm', '-i', 'is'])}:{part(depth - 1)})"

    return part(depth) + rng.choice(["", part(1), part(depth - 1), ".*"])


def short_texts(rng: random.Random) -> list[str]:
    common = (itertools.product(_COMMON, repeat=length) for length in range(4))
    mixed = (rng.choices(_COMMON * 2 + _RARE, k=rng.randint(1, 5)) for _ in range(150))
    return [*map("".join, itertools.chain(*common, mixed)), *_RARE]
