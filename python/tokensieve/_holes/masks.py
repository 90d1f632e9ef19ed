"""The tokens that a hole's automata allow next.

A token is allowed if the text can still be completed after it, or if it carries the text into or
through a stop. The hole's tests are left to `Cursor.write`.
"""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from operator import and_, or_

import numpy as np
from numpy.typing import NDArray

from .._constraints import Constraint, compile
from .._constraints.outputs import spelt_out
from .._errors import BudgetError, ConstraintError, LimitError, VocabularyError
from .._native import Matcher
from .._vocabulary import Vocabulary, byte_vocabulary
from .cursor import Cursor, advanced
from .hole import Hole, Shape
from .logic import anything, is_regular, tests_in
from .witness import Witness, first_witness

_FEW = 1000

Mask = NDArray[np.bool_]
_Stops = tuple[tuple[Constraint, bool], ...]


@dataclass(frozen=True)
class Guide:
    """Matchers over the model's vocabulary, for some languages with some stops."""

    vocab: Vocabulary
    inside: tuple[Matcher, ...] | None
    """One for each language."""
    beyond: tuple[Matcher, ...] | None
    """For the texts that go on through a stop."""
    unsure: Cursor | None
    """Judges each token that only `beyond` allows, where the engine cannot build that exactly."""
    is_bytewise: bool = False
    """Whether the matchers are over bytes instead, so that each token has to be tried."""

    @property
    def is_alive(self) -> bool:
        return self.inside is not None or self.beyond is not None

    def after(self, piece: bytes, special: int | None = None) -> Guide:
        read = piece if special is None or self.is_bytewise else special
        inside, beyond = advanced(self.inside, read), advanced(self.beyond, read)
        unsure = None if self.unsure is None else self.unsure.write(piece, can_stop=False)
        if self.unsure is not None and unsure is None:
            beyond = None
        return Guide(self.vocab, inside, beyond, unsure, self.is_bytewise)

    def mask(self, has_specials: bool = False) -> Mask:
        """The text tokens that may come next, and on request the special ones that are named."""
        if self.is_bytewise:
            return self.mask_after(b"")
        inside, beyond = self._common(self.inside), self._common(self.beyond)
        if not has_specials:
            inside, beyond = (each & text_tokens(self.vocab) for each in (inside, beyond))
        if self.unsure is not None:
            for token in np.flatnonzero(beyond & ~inside).tolist():
                beyond[token] = self.unsure.write(self.vocab.token_bytes(token)) is not None
        return inside | beyond

    def allows(self, piece: bytes) -> bool:
        """What `mask` would say of a token with these bytes."""
        if advanced(self.inside, piece) is not None:
            return True
        return advanced(self.beyond, piece) is not None and (
            self.unsure is None or self.unsure.write(piece) is not None
        )

    def mask_after(self, prefix: bytes) -> Mask:
        """The tokens that are `prefix` followed by something that may come next."""
        return _mask_after(self, prefix)

    def _common(self, matchers: Sequence[Matcher] | None) -> Mask:
        if matchers is None:
            return np.zeros(self.vocab.size, np.bool_)
        words = self.vocab.new_mask(len(matchers))
        for row, matcher in enumerate(matchers):
            matcher.fill_mask(words, row)
        bits = np.unpackbits(reduce(and_, words).view(np.uint8), bitorder="little")
        # An end token that only closes a complete text is no part of it.
        if any(matcher.is_complete for matcher in matchers):
            bits[list(self.vocab.eos_token_ids)] = 0
        return bits[: self.vocab.size].view(np.bool_)


_index = lru_cache(maxsize=128)(compile)


@lru_cache(maxsize=128)
def _start(
    languages: tuple[Constraint, ...],
    stops: _Stops,
    vocab: Vocabulary,
    is_bytewise: bool,
    most: int | None = None,
) -> Guide:
    """With `most`, it allows only the texts that are known to end within so many tokens."""
    budget = None if most is None else min(most + 1, 2**31 - 1)
    if is_bytewise:
        guide = _start(tuple(map(spelt_out, languages)), stops, byte_vocabulary(), False)
        return replace(guide, vocab=vocab, is_bytewise=True)
    is_exact = len(languages) == 1 and (
        not any(is_kept for _, is_kept in stops)
        or all(map(is_regular, [languages[0], *(stop for stop, _ in stops)]))
    )
    beyond = inside = None
    try:
        if stops:
            beyond = (_index(_through(languages[0], stops, is_exact), vocab).matcher(budget),)
    except LimitError:
        raise
    # A stop that no value can reach, or no token spell, is no obstacle, since none is required.
    except (BudgetError, ConstraintError, VocabularyError):
        pass
    # Nor is a value whose end only a token that goes on into its stop can spell.
    with suppress(BudgetError, VocabularyError) if beyond or budget else nullcontext():
        inside = tuple(_index(language, vocab).matcher(budget) for language in languages)
    unsure = None if is_exact else Cursor.start(Hole(Shape(languages, languages, stops)))
    return Guide(vocab, inside, beyond, unsure)


@lru_cache(maxsize=128)
def _mask_after(guide: Guide, prefix: bytes) -> Mask:
    vocab, allows_start = guide.vocab, cache(guide.allows)
    mask, tokens = np.zeros(vocab.size, np.bool_), vocab._spellings.extending(prefix).tolist()
    for token in tokens:
        rest = vocab.token_bytes(token)[len(prefix) :]
        # A matcher refuses a start that no tokens can go on from, so few tokens are tried whole.
        is_hopeless = len(tokens) > _FEW and rest[:2].isascii() and not allows_start(rest[:2])
        mask[token] = not is_hopeless and guide.allows(rest)
    return mask


def _through(language: Constraint, stops: _Stops, is_exact: bool) -> Constraint:
    """The texts that begin with a value and its stop, or more than those if not `is_exact`."""
    halts = [language + stop for stop, is_kept in stops if not is_kept]
    if kept := [stop for stop, is_kept in stops if is_kept]:
        halts.append(language & (anything() + reduce(or_, kept)) if is_exact else language)
    return reduce(or_, halts) + anything()


@lru_cache(maxsize=8)
def text_tokens(vocab: Vocabulary) -> Mask:
    return np.fromiter(map(vocab.is_text, range(vocab.size)), np.bool_, vocab.size)


@lru_cache(maxsize=8)
def partial_tokens(vocab: Vocabulary) -> Mask:
    """The text tokens that are not whole characters."""
    pieces = map(vocab.token_bytes, range(vocab.size))
    return text_tokens(vocab) & [
        piece.decode(errors="ignore").encode() != piece for piece in pieces
    ]


def _fewest_tokens(piece: bytes, vocab: Vocabulary) -> int | None:
    """What a budget charges for `piece`; None if no tokens spell it."""
    costs = {0: 0}
    for start in range(len(piece)):
        for _, end in vocab._spellings.beginning(piece, start) if start in costs else ():
            costs[end] = min(costs.get(end, len(piece)), costs[start] + 1)
    return costs.get(len(piece))


@dataclass(frozen=True)
class Pen:
    """A cursor, with the masks for what follows it."""

    cursor: Cursor
    guide: Guide
    positive: Guide | None
    """The guide without the negated conjuncts, if it differs and the hole is soft."""
    closing: Guide | None = None
    """The guide to the texts that end within the hole's count of tokens."""
    witness: Witness | None = None
    looks_ahead: bool = False
    """Whether a token that splits a character needs the checks to pass some whole one."""

    @staticmethod
    def start(hole: Hole, vocab: Vocabulary, prefix: bytes = b"") -> Pen:
        """Raises `VocabularyError` unless tokens can spell a value, the first after `prefix`."""
        try:
            return Pen._start(hole, vocab, False)
        except VocabularyError:
            if prefix and (pen := Pen._start(hole, vocab, True)).masks(prefix)[0].any():
                return pen
            raise

    @staticmethod
    def _start(hole: Hole, vocab: Vocabulary, is_bytewise: bool) -> Pen:
        shape, positive = hole.shape, None
        guide = _start(shape.languages, shape.stops, vocab, is_bytewise)
        if hole.is_soft and shape.positives != shape.languages:
            positive = _start(shape.positives, shape.stops, vocab, is_bytewise)
        return Pen(Cursor.start(hole), guide, positive)

    def guarded(self) -> Pen:
        """This fresh pen, kept from the dead ends that its languages' own masks do not see."""
        hole, vocab, closing, witness = self.cursor.hole, self.guide.vocab, None, None
        languages, stops = hole.shape.languages, hole.shape.stops
        if self.guide.is_bytewise or self.guide.inside is None:
            return self
        if hole.most is not None and languages != (anything(),):
            closing = _start(languages, stops, vocab, False, hole.most)
        if len(languages) > 1 and (witness := first_witness(languages, vocab)) is None:
            raise ConstraintError(
                f"no text was found for all of {hole.description[:300]}, so this hole could reach "
                "a dead end: write the parts as one schema or grammar, or decode with smc"
            )
        # Where no text is known to fit, one that tokens spell across a seam still may.
        closing = closing if closing and closing.is_alive else None
        has_checks = any(test.source for test in tests_in(hole.tests))
        return replace(self, closing=closing, witness=witness, looks_ahead=has_checks)

    def write(self, piece: bytes, tokens: int = 1, special: int | None = None) -> Pen | None:
        """The pen after `piece`, which may be the name of a `special` token; None if refused."""
        cursor = self.cursor.write(piece, tokens)
        if cursor is None or cursor.is_stopped:
            return None if cursor is None else replace(self, cursor=cursor)
        witness, is_in_value = self.witness, cursor.matchers is not None
        if witness is not None and is_in_value and (witness := witness.after(piece)) is None:
            return None
        guide, closing = self.guide.after(piece, special), self._closing_after(piece, special)
        is_refused = cursor.hole.shape.needs_tokens and not guide.is_alive
        if is_refused or (closing is not None and not closing.is_alive):
            return None
        if self.looks_ahead and not cursor.can_finish_character():
            return None
        positive = self.positive and self.positive.after(piece, special)
        return Pen(cursor, guide, positive, closing, witness, self.looks_ahead)

    def _closing_after(self, piece: bytes, special: int | None) -> Guide | None:
        closing, hole = self.closing, self.cursor.hole
        if closing is not None and hole.most and not self.cursor.data and special is None:
            # Only the rest of a healed token is the hole's, and that alone may take several.
            if (cost := _fewest_tokens(piece, closing.vocab)) is None:
                return None
            shape = hole.shape
            closing = _start(
                shape.languages, shape.stops, closing.vocab, False, hole.most + cost - 1
            )
        return closing and closing.after(piece, special)

    def masks(self, prefix: bytes = b"", has_specials: bool = False) -> tuple[Mask, Mask]:
        """The tokens that may come next, and those that do not count as moving on.

        With a `prefix`, they are among the tokens that begin with it and are longer.
        """
        cursor, vocab = self.cursor, self.guide.vocab
        guides = filter(None, [self.guide, self.positive])
        masks = [g.mask_after(prefix) if prefix else g.mask(has_specials) for g in guides]
        allowed = masks[0].copy()
        if self.closing is not None and not prefix:
            allowed &= self.closing.mask(has_specials)
        if cursor.tokens + 1 == cursor.hole.most:
            # A last token that splits a character would lose the whole hole.
            for token in np.flatnonzero(allowed & partial_tokens(vocab)).tolist():
                data = cursor.data + vocab.token_bytes(token)[len(prefix) :]
                allowed[token] = codecs.utf_8_decode(data, "ignore")[1] == len(data)
        return allowed, masks[-1]
