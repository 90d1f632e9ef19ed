"""An output in progress, for every decoder.

Invariant: `after` defines what may come next. `mask` agrees with it, apart from what only trying a
token can tell: a hole's tests, the search for a common ending, and a healed token's budget.
"""

from __future__ import annotations

import codecs
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product, takewhile
from operator import eq
from typing import Any, Literal

from .._caches import constraint_cache
from .._constraints.outputs import named
from .._errors import BudgetError, VocabularyError
from .._holes.hole import Hole, Languages
from .._holes.logic import byte_matcher
from .._holes.stops import PartialStop, Stop, continued, named_stops
from .._models import Seq
from .._models.odds import Draw
from .._native import Matcher
from .._vocabulary import Vocabulary
from .jump import jump
from .masks import Mask, common_mask, end_mask, mask_of, tokens_of
from .rules import Matchers, Rules
from .witness import Witness, first_witness

Finish = Literal["complete", "closed_by_budget"]


@dataclass(eq=False, slots=True)
class Output:
    """A step gives a new output and leaves this one as it is, so to fork it, keep a reference."""

    rules: Rules
    seq: Seq
    """What the model reads: the prompt and the tokens so far."""
    inside: Matchers
    """One for each language, or none once only a stop can follow."""
    beyond: Matchers
    """One for the texts that go on through a stop, or none if no stop can be reached."""
    length: int = 0
    """How many tokens have been written, an end included."""
    data: bytes = b""
    partial_stops: tuple[PartialStop, ...] = ()
    readers: Matchers = ()
    """If there are stops, the languages over bytes, which tell where in a token a value ends."""
    loose: Output | None = None
    """In a soft hole, the same text without a budget or negated conjuncts, if that differs."""
    witness: Witness | None = None
    finish: Finish | None = None
    healed: bytes = b""
    """The end of the prompt, which was withdrawn and which the next token must begin with."""
    drops_space: bool = False
    """Whether a space that begins the next token is no part of the text."""
    likely: int | None = None
    """`generate`'s note of the token that a jump has left open."""
    filled: Mask | None = None
    """`generate`'s note of what is `allowed`, if it had to look before the model ran."""
    forced: tuple[int, ...] = ()
    """The stepper's note of the tokens that a jump has settled on, and that are still to come."""
    rows: Mapping[Seq, Any] | None = None
    """The stepper's note of what the model has said about likely continuations."""

    @staticmethod
    def start(rules: Rules, seq: Seq, drops_space: bool = False, spare: int | None = 0) -> Output:
        """The empty output. Raises `BudgetError` if no text is known to fit, with `spare` more."""
        hole, vocab = rules.hole, rules.vocab
        output = Output(rules, seq, *rules.matchers(drops_space, spare), drops_space=drops_space)
        output.readers = tuple(map(byte_matcher, hole.languages)) if hole.stops else ()
        is_budgeted = rules.budget is not None or hole.most is not None
        if hole.end == "soft" and (is_budgeted or hole.positives != hole.languages):
            loose = Rules(Hole(hole.positives, hole.stops), vocab, is_bytewise=rules.is_bytewise)
            output.loose = Output.start(loose, seq, drops_space)
        if rules.is_guarded and len(output.inside) > 1:
            output.witness = first_witness(hole, rules.steps, output._fits)
        return output

    @staticmethod
    def plain(
        languages: Languages,
        stops: tuple[Stop, ...],
        vocab: Vocabulary,
        seq: Seq,
        budget: int | None,
    ) -> Output:
        """The empty output of `generate` or `steer`, which ends with an end token or a stop."""
        if stops:
            # A value is judged as text, in which a special token is its name.
            languages = tuple(named(language, vocab) for language in languages)
        rules = Rules(Hole(languages, named_stops(stops, vocab)), vocab, budget)
        return Output.start(rules, seq, vocab.drops_first_space)

    @staticmethod
    def at_seam(rules: Rules, seq: Seq, healed: bytes, drops_space: bool) -> Output:
        """Like `start`. If `healed` is the last token of `seq`, that token is withdrawn."""
        vocab, seq = rules.vocab, seq.prefix(len(seq) - bool(healed))
        # The rest of one token may take many to spell alone, so only `after` is strict about it.
        spare = vocab._spellings.longest if healed else 0
        try:
            output = Output.start(rules, seq, drops_space, spare)
        except VocabularyError:
            rules, prefix = replace(rules, is_bytewise=True), healed or b" " * drops_space
            if not prefix or not _longer_tokens(rules.automata, prefix).any():
                raise
            output = Output.start(rules, seq, drops_space)
        output.healed = healed
        return output

    @property
    def text(self) -> str:
        """The text so far, in whole characters."""
        return codecs.utf_8_decode(self.data)[0]

    @property
    def settled(self) -> str:
        """As much of the text as no stop can remove."""
        cut = next((stop.start for stop in self.partial_stops if not stop.is_kept), None)
        return codecs.utf_8_decode(self.data[:cut])[0]

    @property
    def tokens(self) -> tuple[int, ...]:
        """The ids that have been written."""
        return tuple(islice(reversed(self.seq), self.length))[::-1]

    @property
    def sole_matcher(self) -> Matcher | None:
        """The matcher whose own mask is all that this output allows, if there is one."""
        hole = self.rules.hole
        is_plain = hole.end is None and not hole.stops and len(self.inside) == 1
        return self.inside[0] if is_plain else None

    @property
    def is_narrowed(self) -> bool:
        """Whether the budget has taken a token out of a mask on the way here."""
        return self.rules.budget is not None and (self.inside or self.beyond)[0].closed_by_budget

    @property
    def can_end(self) -> bool:
        hole = self.rules.hole
        return self._is_complete and hole.passes(self.data, self.length, True)

    def mask(self) -> Mask:
        """The tokens that may go on with the text. An end token is one only if it is named."""
        rules, vocab = self.rules, self.rules.vocab
        if self.healed:
            longer = _longer_tokens(rules.automata, self.healed)
            return longer | mask_of(spellings(self.healed, vocab), vocab)
        if rules.is_bytewise:
            return self._among(filter(vocab.is_text, range(vocab.size)))
        mask = common_mask(self.inside, vocab)
        if self._is_complete:
            mask &= ~end_mask(vocab)
        if self.beyond:
            others = common_mask(self.beyond, vocab) & ~mask & ~end_mask(vocab)
            mask |= others if rules.is_exact else self._among(tokens_of(others, vocab).tolist())
        return mask

    def allowed(self) -> Mask:
        """`mask`, with the end tokens if the text may end here."""
        if self.sole_matcher:
            return common_mask(self.inside, self.rules.vocab)
        return self.mask() | end_mask(self.rules.vocab) if self.can_end else self.mask()

    def ending(self) -> Mask | None:
        """The tokens whose probability is END's, if this is a hole that has one and may end."""
        end = self.rules.hole.end
        if end is None or not self.can_end:
            return None
        if end == "eos":
            return end_mask(self.rules.vocab)
        return ~(replace(self.loose, healed=self.healed) if self.loose else self).mask()

    def moves_on(self, piece: bytes) -> bool:
        """Whether a soft hole takes `piece` for the beginning of something else."""
        return not (self.loose or self)._allows(piece)

    def jump(self) -> tuple[list[int], int | None]:
        """The tokens that are sure to come next, and then the likely one if there is one."""
        # Whether a text starts with the space that its decoder drops is the model's choice.
        if self.drops_space or self.rules.is_bytewise:
            return [], None
        matchers, vocab = self.inside[:1] + self.beyond, self.rules.vocab
        sure, likely = jump(matchers[0], vocab, self.seq, self.length)
        if sure and len(matchers) > 1:
            # A text is forced only as far as no stop could come in its place.
            others, _ = jump(matchers[1], vocab, self.seq, self.length)
            if others[: len(sure)] != sure:
                return sure[: sum(takewhile(bool, map(eq, sure, others)))], None
        return sure, likely

    def past(self, forced: list[int]) -> Output:
        """The output after the sure tokens of a jump, or after a stop among them."""
        output, vocab = self, self.rules.vocab
        if (matcher := self.sole_matcher) is None:
            for token in forced:
                output = output if output.finish else output.after(token) or output
            return output
        matcher, data = matcher.fork(), self.data + b"".join(map(vocab.token_bytes, forced))
        for token in forced:
            matcher.advance(token)
        seq, length = self.seq.extend(forced), self.length + len(forced)
        return Output(self.rules, seq, (matcher,), (), length, data)

    def piece(self, token: int) -> bytes:
        """What `token` would add to the text. A special token adds its name."""
        piece = self.rules.vocab.token_bytes(token)
        return piece.removeprefix(b" " if self.drops_space else self.healed)

    def after(self, token: int) -> Output | None:
        """The output after `token`, or None if that may not come next."""
        rules, piece = self.rules, self.piece(token)
        is_end = token in rules.vocab.eos_token_ids
        if is_end and self._is_complete:
            after = self.closed() if self.can_end else None
        elif self.healed:
            after = self._after_healing(piece)
        else:
            after = self.write(piece, 1, None if rules.is_bytewise else token)
            if is_end and after and any(matcher.is_finished for matcher in after.inside):
                # The constraint names this end token, and it completes the text.
                after = after.closed(0) if after.can_end else None
        if after is not None:
            after.seq, after.rows = self.seq._child(token), self.rows
            if self.forced and self.forced[0] == token:
                after.forced = self.forced[1:]
        return after

    def closed(self, tokens: int = 1) -> Output:
        """This output, finished by an end that counts as `tokens`."""
        return self._finished(self.data, self.length + tokens)

    def write(self, piece: bytes, tokens: int = 1, token: int | None = None) -> Output | None:
        """The output after a text that counts as `tokens`, or None. `seq` stays as it is."""
        after = self._read(piece, tokens, token, can_stop=True)
        if after is None or after.finish:
            return after
        if self.rules.checks_characters and not after._can_finish_character():
            return None
        after.loose = self.loose and self.loose._read(piece, tokens, token, can_stop=False)
        return after

    def _read(self, piece: bytes, tokens: int, token: int | None, can_stop: bool) -> Output | None:
        hole, read = self.rules.hole, piece if token is None else token
        inside, beyond = _advanced(self.inside, read), self.beyond and _advanced(self.beyond, read)
        if not (inside or beyond):
            return None
        data, length, stops = self.data + piece, self.length + tokens, self.partial_stops
        readers = self.readers
        for at in range(len(self.data), len(data)) if hole.stops else ():
            stops = continued(stops, hole.stops, data, at, _are_complete(readers))
            readers = _advanced(readers, data[at])
            for start, is_kept, matcher in stops if can_stop else ():
                if matcher.is_complete and (not is_kept or _are_complete(readers)):
                    value = data[: at + 1 if is_kept else start]
                    if hole.passes(value, length, True):
                        return self._finished(value, length)

        after = Output(self.rules, self.seq, inside, beyond, length, data, stops, readers)
        if inside and hole.passes(data, length, False):
            after.witness = self.witness and self.witness.after(piece, after._fits)
            if after.witness or not self.witness:
                return after
        after.inside = ()
        is_stopping = any(
            not s.is_kept and hole.passes(data[: s.start], length, True) for s in stops
        )
        is_open = self.rules.is_exact and readers and hole.passes(data, length, False)
        return after if beyond and (is_stopping or is_open) else None

    def _finished(self, data: bytes, length: int) -> Output:
        finish: Finish = "closed_by_budget" if self.is_narrowed else "complete"
        return Output(self.rules, self.seq, self.inside, self.beyond, length, data, finish=finish)

    def _after_healing(self, piece: bytes) -> Output | None:
        """Only the rest of a healed token is the hole's, and a budget charges for that alone."""
        cost = _fewest_tokens(piece, self.rules.vocab)
        try:
            fresh = Output.start(self.rules, self.seq, spare=cost and cost - 1)
        except BudgetError:
            return None
        if fresh.witness and self.witness:
            fresh.witness = replace(fresh.witness, failures=self.witness.failures)
        return fresh.write(piece) if piece else fresh

    @property
    def _is_complete(self) -> bool:
        return _are_complete(self.inside or self.readers)

    def _fits(self, ending: bytes) -> bool:
        """Whether every language allows, token by token, `ending` and then the end."""
        vocab = self.rules.steps
        if self.drops_space and ending.startswith(b" "):
            ending = b" " + ending
        try:
            tokens = [*vocab._spellings.spell(ending), vocab.eos_token_ids[0]]
        except VocabularyError:
            return False
        return all(matcher.validate(tokens) == len(tokens) for matcher in self.inside)

    def _among(self, tokens: Iterable[int]) -> Mask:
        """Those of `tokens` that the automata allow, found by trying each."""
        return mask_of([t for t in tokens if self._allows(self.piece(t))], self.rules.vocab)

    def _allows(self, piece: bytes) -> bool:
        if _advanced(self.inside, piece):
            return True
        if not (beyond := _advanced(self.beyond, piece)) or self.rules.is_exact:
            return bool(beyond)
        bare = replace(self, rules=self.rules.automata, inside=(), witness=None)
        return bare._read(piece, 1, None, can_stop=True) is not None

    def _can_finish_character(self) -> bool:
        """Whether the hole takes some character that begins with the bytes left over, if any."""
        if not (left := self.data[codecs.utf_8_decode(self.data)[1] :]):
            return True
        missing = (2 if left[0] < 0xE0 else 3 if left[0] < 0xF0 else 4) - len(left)
        # Of the 200,000 characters or so after a first byte of four, only the emoji's are tried.
        rests = product(*[[0x9F]] * (missing == 3), *[range(0x80, 0xC0)] * min(missing, 2))
        return any(self._read(bytes(rest), 0, None, can_stop=True) for rest in rests)


Writing = Generator[Output, Draw, Output]
"""Yields each output after which the model is to draw, is sent the draw, and returns the last."""


def spellings(piece: bytes, vocab: Vocabulary) -> list[int]:
    """The tokens that are just `piece`."""
    return [token for token, end in vocab._spellings.beginning(piece) if end == len(piece)]


def _are_complete(matchers: Matchers) -> bool:
    return bool(matchers) and all(matcher.is_complete for matcher in matchers)


def _advanced(matchers: Matchers, read: bytes | int) -> Matchers:
    """Forks of `matchers` that have read a text or a token; none if any refuses it."""
    forks = tuple(map(Matcher.fork, matchers))
    for fork in forks:
        if not (fork.advance(read) if isinstance(read, int) else fork.advance_text(read)):
            return ()
    return forks


@constraint_cache(128)
def _longer_tokens(rules: Rules, healed: bytes) -> Mask:
    """The tokens that are `healed` followed by something that an output may begin with."""
    start = replace(Output.start(rules, Seq()), healed=healed)
    return start._among(rules.vocab._spellings.extending(healed).tolist())


def _fewest_tokens(piece: bytes, vocab: Vocabulary) -> int | None:
    """What a budget charges for `piece`; None if no tokens spell it."""
    costs = {0: 0}
    for start in range(len(piece)):
        for _, end in vocab._spellings.beginning(piece, start) if start in costs else ():
            costs[end] = min(costs.get(end, len(piece)), costs[start] + 1)
    return costs.get(len(piece))
