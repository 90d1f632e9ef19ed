"""Finding an ending that several languages have in common, where the engine cannot join them.

Each language alone has an exact mask, but together they can lead to a dead end. So a hole keeps a
witness, an ending that they all accept within the budget, and takes a token only if it finds one
after that too. The witness's own first token always has one, so some token is always allowed.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import count, product

import numpy as np

from .._caches import constraint_cache
from .._constraints import Constraint, compile
from .._constraints.outputs import spelt_out
from .._errors import BudgetError, ConstraintError
from .._holes import Hole
from .._native import Index, Matcher
from .._vocabulary import Vocabulary, byte_vocabulary

# How many texts one search may look beyond: at the start of a hole, and after a token.
_FIRST_EFFORT, _LATER_EFFORT = 300, 30
# After this many failed searches at one place, only the known ending is tried.
_MOST_FAILURES = 4
# Up to this many next tokens are all tried. Among more, only those of a shortest ending are.
_FEW = 16
_MOST_PLACES = 200
_LONGEST_ENDING = 1 << 14

Fits = Callable[[bytes], bool]
"""Whether an output can be finished with an ending."""


@dataclass(frozen=True)
class Witness:
    """`data + ending` is in all the languages of `indexes`."""

    indexes: tuple[Index, ...]
    data: bytes
    ending: bytes
    failures: list[int] = field(default_factory=lambda: [0], compare=False)

    def after(self, piece: bytes, fits: Fits) -> Witness | None:
        data = self.data + piece
        for ending in (self.ending.removeprefix(piece), self.ending, b""):
            if fits(ending):
                return Witness(self.indexes, data, ending)
        if self.failures[0] >= _MOST_FAILURES:
            return None
        found = _search(self.indexes, data, _LATER_EFFORT, fits)
        self.failures[0] += found is None
        return found


def first_witness(hole: Hole, vocab: Vocabulary, fits: Fits) -> Witness:
    """A text for all of `hole`. Raises `BudgetError` if those that are found are too long."""
    if (known := _any_witness(hole.languages, vocab)) is None:
        raise ConstraintError(
            f"no text was found for all of {hole.description[:300]}, so this hole could reach "
            "a dead end: write the parts as one schema or grammar, or decode with smc"
        )
    if fits(known.ending):
        return Witness(known.indexes, b"", known.ending)
    if (found := _search(known.indexes, b"", _LATER_EFFORT, fits)) is None:
        raise BudgetError(f"no text was found for all of {hole.description[:300]} in so few tokens")
    return found


@constraint_cache(128)
def _any_witness(languages: tuple[Constraint, ...], vocab: Vocabulary) -> Witness | None:
    spells_all = all(any(vocab._spellings.beginning(bytes([byte]))) for byte in range(32, 127))
    steps = byte_vocabulary() if spells_all else vocab
    indexes = tuple(compile(spelt_out(each) if spells_all else each, steps) for each in languages)
    return _search(indexes, b"", _FIRST_EFFORT, lambda _: True)


def _is_common(indexes: Sequence[Index], text: bytes) -> bool:
    matchers = (index.matcher() for index in indexes)
    return all(matcher.advance_text(text) and matcher.is_complete for matcher in matchers)


def _search(indexes: tuple[Index, ...], data: bytes, effort: int, fits: Fits) -> Witness | None:
    """Best first, by how far the languages are from their own ends."""
    vocab, order = indexes[0].vocab, count()
    waiting, seen = [(0, 0, data)], {data}
    for _ in range(effort):
        if not waiting:
            break
        text = heapq.heappop(waiting)[2]
        matchers = [index.matcher() for index in indexes]
        if not all(matcher.advance_text(text) for matcher in matchers):
            continue
        endings = [_shortest_ending(index, text) for index in indexes]
        for rest in _guesses(indexes, text, endings):
            if _is_common(indexes, text + rest) and fits(ending := text[len(data) :] + rest):
                return Witness(indexes, data, ending)

        allowed = reduce(np.intersect1d, (matcher.allowed_tokens() for matcher in matchers))
        tokens = sorted(filter(vocab.is_text, allowed.tolist()), key=_plainness(vocab).__getitem__)
        pieces = map(vocab.token_bytes, tokens[: 1 if len(tokens) > _FEW else None])
        distance = sum(map(len, endings))
        steps = [(distance + 1, piece) for piece in pieces]
        for own in filter(None, endings):
            # As much of one language's ending as the others allow, and also just its first token.
            forks, taken = [matcher.fork() for matcher in matchers], 0
            while taken < len(own) and all(f.advance_text(own[taken]) for f in forks):
                taken += 1
            steps += [(distance - n, b"".join(own[:n])) for n in {min(taken, 1), taken}]
        for estimate, piece in sorted(steps):
            if (longer := text + piece) not in seen:
                seen.add(longer)
                heapq.heappush(waiting, (2 * estimate + len(longer), next(order), longer))
    return None


def _guesses(indexes: Sequence[Index], text: bytes, endings: list[list[bytes]]) -> Iterator[bytes]:
    """Each language's own ending; then each with what another still lacks put in at some place."""
    yield from map(b"".join, endings)
    for ending, (other, own) in product(endings, zip(indexes, endings, strict=True)):
        whole = text + b"".join(ending)
        if own is not ending and other.matcher().advance_text(whole):
            lacking = b"".join(_shortest_ending(other, whole))
            for at in range(min(len(ending) + 1, _MOST_PLACES)):
                yield b"".join([*ending[:at], lacking, *ending[at:]])


def _shortest_ending(index: Index, text: bytes) -> list[bytes]:
    """The tokens that finish `text` under the tightest budget, if the engine knows of any."""

    def within(budget: int) -> Matcher | None:
        try:
            matcher = index.matcher(budget)
        except BudgetError:
            return None
        return matcher if matcher.advance_text(text) else None

    low, high = 0, len(text) + 16
    while (matcher := within(high)) is None:
        if (high := 2 * high) > 2 * len(text) + _LONGEST_ENDING:
            return []
    while high - low > 1:
        if tighter := within(middle := (low + high) // 2):
            matcher, high = tighter, middle
        else:
            low = middle
    pieces = []
    while not matcher.is_complete and len(allowed := matcher.allowed_tokens()):
        token = min(allowed.tolist(), key=_plainness(index.vocab).__getitem__)
        matcher.advance(token)
        pieces.append(index.vocab.token_bytes(token))
    return pieces


@lru_cache(maxsize=8)
def _plainness(vocab: Vocabulary) -> list[tuple[bool, bool]]:
    """Ranks first the tokens that other languages are the likeliest to allow too."""
    pieces = map(vocab.token_bytes, range(vocab.size))
    return [(not piece.islower(), piece < b" ") for piece in pieces]
