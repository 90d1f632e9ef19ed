"""Free text that a model writes before its answer, and the words that lead on to the answer."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from .._constraints.calls import Tools
from .._errors import BudgetError, ConstraintError, VocabularyError
from .._formats import ChatFormat, template_of, with_hermes_calls
from .._formats.markers import markers
from .._holes.logic import anything
from .._holes.stops import stops_of
from .._models import Seq
from .._models.literal import any_of, special_tokens
from .._models.odds import Draw
from .._vocabulary import Vocabulary
from .masks import mask_of
from .output import Output, Writing, spellings

OPEN, CLOSE = "<think>", "</think>"
LEAD = "\n\nFinal answer:\n"

# However long the reasoning, the answer keeps this share of the budget, up to so many tokens.
_ANSWER_SHARE, _ANSWER_TOKENS = 1 / 4, 64
# By default it keeps half, up to this.
_MOST_RESERVED = 1024
# How far back a prompt may have opened the reasoning.
_OPENING_TOKENS = 16


class Marks(NamedTuple):
    """What a model writes around its reasoning."""

    opener: str = OPEN
    closer: str = CLOSE
    header: str = ""
    """What comes before the answer, also if there is no reasoning."""
    is_open: bool = False
    """Whether every prompt opens the reasoning."""


class Reasoned(NamedTuple):
    text: str | None
    seq: Seq
    """What the answer follows."""


def answer_tokens(budget: int) -> int:
    """How much of `budget` the reasoning must leave."""
    return min(int(budget * _ANSWER_SHARE), _ANSWER_TOKENS)


def default_cap(budget: int) -> int:
    """How much of `budget` a reasoning model may think for, unless the caller says."""
    return budget - min(budget // 2, _MOST_RESERVED)


def bare(reasoning: str) -> str:
    return reasoning.strip().removeprefix(OPEN).strip()


def marks_of(model: object) -> Marks | None:
    """Those that the model's chat template shows, if it lets the model reason."""
    if not hasattr(tokenizer := getattr(model, "tokenizer", None), "chat_template"):
        return None
    source, variables = template_of(tokenizer)
    try:
        return None if source is None else _marks_in(with_hermes_calls(source, **variables))
    except ConstraintError:
        return None


@lru_cache(maxsize=32)
def _marks_in(form: ChatFormat) -> Marks | None:
    opening, slot = form.data.get("opening", []), {"slot": "reasoning"}

    def text(parts: list[Any]) -> Iterator[str]:
        for part in parts:
            yield from [part] if isinstance(part, str) else text(part.get("maybe", [[]])[0])

    if slot in opening:
        at = opening.index(slot)
        return Marks("".join(text(opening[:at])), "".join(text(opening[at + 1 :])), is_open=True)
    match opening:
        case [{"maybe": [block, *_]}, *rest] if slot in block:
            at = block.index(slot)
            opener, closer, header = map("".join, map(text, (block[:at], block[at + 1 :], rest)))
            return Marks(opener, closer, header, is_open=not opener)
    return None


class Reasoning:
    """It ends with an end token, with the mark that closes a model's thoughts, or at its limit."""

    def __init__(self, vocab: Vocabulary, start: Seq, own: Marks | None) -> None:
        self._vocab, self._start, self._own = vocab, start, own
        marks = own or Marks()
        mark = markers(marks.closer)[0]
        has_mark = own or spellings(mark.encode(), vocab) or mark in special_tokens(vocab)
        self._stops = stops_of(mark if has_mark else None)
        # A closing tag stands on a line of its own, and a message's end does not.
        line = "\n" * mark.startswith("</")
        rest = marks.closer.partition(mark)[2] + marks.header
        self._gap = self._tokens(rest or 2 * line)
        self._lead, self._header = self._tokens(LEAD), self._tokens(marks.header)
        closing = [*self._tokens(line), *self._tokens(mark), *self._gap]
        self._closing = closing if has_mark else self._lead

        known = (token for token in islice(reversed(start), _OPENING_TOKENS) if token < vocab.size)
        before = b"".join(map(vocab.token_bytes, [*known][::-1])).rstrip()
        self._is_open = marks.is_open or before.endswith(marks.opener.strip().encode())
        self._opening = self._tokens(own.opener) if own and not self._is_open else []

    def write(
        self,
        most: int | None,
        budget: int,
        answer: Callable[[int | None], Output],
        finished: Callable[[Output], Writing],
    ) -> Generator[Output, Draw, Reasoned]:
        """Up to `most` tokens, or as a reasoning model sees fit. `finished` writes a text out.

        `answer(tokens)` is the empty answer, or raises `BudgetError` if those are too few for it.
        """
        if not most and self._own and self._has_thoughts(answer(None), self._own):
            return Reasoned(None, self._start)
        room = self._room(budget, answer)
        if (limit := min(default_cap(budget) if most is None else most, room)) < 1:
            # The answer must not stand within thoughts that the prompt has opened.
            lead = (self._closing if self._is_open else self._header) if self._own else []
            return Reasoned("" if most else None, self._start.extend(lead if room >= 0 else []))
        if most is None and self._opening:
            # The same template may serve models that reason and models that do not.
            free = Output.plain((anything(),), (), self._vocab, self._start, None)
            mask = free.allowed() | mask_of(self._opening[:1], self._vocab)
            if (yield replace(free, filled=mask)).token != self._opening[0]:
                return Reasoned(None, self._start.extend(self._header))
        # Its end token is counted here, but it is not written.
        seq = self._start.extend(self._opening)
        empty = Output.plain((anything(),), self._stops, self._vocab, seq, limit + 1)
        output = yield from finished(empty)
        return Reasoned(bare(output.text), self._end(output))

    def _has_thoughts(self, empty: Output, marks: Marks) -> bool:
        """Whether the answer's constraint itself begins with free text that it wants closed."""
        tools = empty.rules.hole.languages[0]
        if isinstance(tools, Tools) and isinstance(form := tools._fields["format"], ChatFormat):
            return _marks_in(form) is not None
        opener, mark = marks.opener.strip(), markers(marks.closer)[0]
        for opening in dict.fromkeys((marks.opener, opener, *[""] * self._is_open)):
            thinking = self._after(empty, f"{opening}So,\nthen")
            if thinking and not thinking.can_end and not thinking.finish:
                return any(self._after(thinking, each) for each in (mark, marks.closer))
        return False

    def _after(self, start: Output, text: str) -> Output | None:
        """A constraint may want a mark as its token, or as text."""
        tokens = self._tokens(text)
        output = start if tokens else None
        for token in tokens:
            output = output and output.after(token)
        return output or start.write(text.encode())

    def _room(self, budget: int, answer: Callable[[int], object]) -> int:
        # A stop may take one token more than the text's budget.
        after = max(0 if self._own else len(self._lead), len(self._closing), len(self._gap) + 1)
        room, kept = budget - after - len(self._opening), answer_tokens(budget)
        while kept <= room:
            try:
                answer(kept)
                break
            except BudgetError as error:
                kept = max(kept + 1, error.needed or 2 * kept)
        return room - kept

    def _end(self, output: Output) -> Seq:
        if output.seq.token not in self._vocab.eos_token_ids:
            return output.seq.extend(self._gap)
        is_open = self._own or self._is_open or OPEN in output.text
        seq = output.seq.prefix(len(output.seq) - 1)
        return seq.extend(self._closing if is_open else self._lead if output.data else [])

    def _tokens(self, text: str) -> list[int]:
        """A vocabulary that cannot spell `text` does without it."""
        vocab, special, tokens = self._vocab, special_tokens(self._vocab), list[int]()
        try:
            for at, part in enumerate(any_of(frozenset(special)).split(text)):
                whole = [special[part]] if at % 2 else spellings(part.encode(), vocab)[:1]
                tokens += whole or vocab.encode(part)
        except VocabularyError:
            return []
        return tokens
