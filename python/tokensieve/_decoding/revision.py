"""Going back to the start of a figure that the mask has overruled, and choosing it again.

A figure is a short value with digits and no small letters: a number, a date, a time or a code. The
model drafts it as it likes, and the draft is spelt as the constraint wants it.

Invariant: the text before `Reviser.held` never changes, and no figure is revised twice.
"""

import codecs
import math
import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, partial
from itertools import count
from typing import Literal, NamedTuple

from .._constraints import Constraint, Quote
from .._errors import VocabularyError
from .._holes.hole import Hole
from .._holes.logic import anything
from .._models import Driver, Seq
from .._models.odds import OTHER, Draw, kinds_of
from .._models.sampling import NO_TOKEN
from .doubt import OVERRULED, Choice
from .figures import Spellings, amounts_in, has_lost_its_point, is_prose, respelt, significant
from .masks import closing_mask, mask_of
from .output import Output, Writing
from .rules import Rules

_MOST_BYTES = 32
_MOST_DRAFTS, _MOST_DRAFTED = 2, 40

# Each string is matched, so that nothing within one is taken for a value.
_JSON_VALUE = re.compile(
    rb'(?:\A|(?<=[:,\[{]))\s*(?:"(?P<string>[^"\\]*(?:\\.?[^"\\]*)*)(?P<quote>")?'
    rb"|(?P<number>[-0-9][-+.0-9eE]{0,%d})|\Z)" % _MOST_BYTES
)
_FIGURE = re.compile(rb"[ -\[\]-`]{0,%d}" % _MOST_BYTES)
_JSON_DRAFT = re.compile(r'\s*(?:"([^"\n]*)["\n]|([^\s"][^\n"]*?)(?:[\n}\]"]|,\s))')
_TEXT_DRAFT = re.compile(r'\s*(?:"([^"\n]*)["\n]|([^\s"][^\n]*?)(?:\n|[.,;]\s\D))')
_MARKS = (b"", b",", b" ")

_Kind = Literal["number", "string", "text"]
_CLOSERS = {"number": (b",", b"}", b"]", b"\n"), "string": (b'"',), "text": ()}


class _Figure(NamedTuple):
    """Offsets count bytes of the text."""

    lead: int
    """Where the white space or the quote before it begins."""
    start: int
    end: int
    kind: _Kind
    is_misled: bool = False
    """Whether this is a string, perhaps unfinished, in whose place the model wanted a number."""

    def within(self, output: Output) -> bytes:
        return output.data[self.start : self.end]


class _Step(NamedTuple):
    output: Output
    choice: Choice


class _Draft(NamedTuple):
    text: str
    probability: float


class Reviser:
    """Follows one output, whose prompt is `prompt`, and rewrites its `choices` when it goes back.

    `past_forced` gives the output at the model's next choice.
    """

    def __init__(
        self,
        driver: Driver,
        constraint: Constraint,
        prompt: Seq,
        choices: list[Choice],
        past_forced: Callable[[Output], Output],
    ) -> None:
        self._driver, self._vocab, self._prompt = driver, driver.vocab, prompt
        self._choices, self._past_forced = choices, past_forced
        self._is_json = constraint._has_value() and not isinstance(constraint, Quote)
        self.held = 0
        """Where the text that may yet change begins."""
        self._next = 0
        """Where to look for the next figure."""
        self._needed = 0
        """Where a figure that is under way may have begun, with what leads to it."""
        self._last = -1
        """The start of the last figure that was looked at."""
        self._steps: list[_Step] = []
        """The last choices, back to one before the figure under way."""

    def follow(self, before: Output | None, output: Output) -> Writing:
        """The output to go on from. The last of `choices` led to `output` from `before`."""
        if before is not None:
            self._steps.append(_Step(before, self._choices[-1]))
        find = self._finished_value if self._is_json else self._finished_text
        while (figure := find(output)) is not None:
            is_new, self._last = figure.start > self._last, figure.start
            has_digits = figure.is_misled or re.search(b"[0-9]", figure.within(output))
            if is_new and self._steps and has_digits:
                output = yield from self._revised(figure, output)
        while len(self._steps) > 1 and self._steps[1].choice.start < self._needed:
            del self._steps[0]
        return output

    def _finished_text(self, output: Output) -> _Figure | None:
        """The whole text, if it has ended and is a figure."""
        data = output.data
        is_figure = self._last < 0 and _FIGURE.fullmatch(data)
        if is_figure and output.finish:
            return _Figure(0, len(data) - len(data.lstrip()), len(data), "text")
        self._needed = self.held = 0 if is_figure else len(data)
        return None

    def _finished_value(self, output: Output) -> _Figure | None:
        """The next figure in JSON, if the text has gone past one."""
        data = output.data
        while value := _JSON_VALUE.search(data, self._next):
            kind: _Kind = "number" if value["number"] else "string"
            start, end = value.span(kind)
            is_figure = start >= 0 and (kind == "number" or _FIGURE.fullmatch(data, start, end))
            if (
                kind == "string"
                and start > self._last
                and self._wanted_number(value.start(), start)
            ):
                return _Figure(value.start(), start, end, kind, is_misled=True)
            # Only what follows a comma or a space shows whether it stands between thousands.
            is_open = not value["quote"] if kind == "string" else data[end : end + 2] in _MARKS
            if start < 0 or (is_open and not output.finish):
                self._next, self.held = value.start(), start if is_figure else len(data)
                self._needed = value.start() if is_figure or start < 0 else len(data)
                return None
            self._next = value.end()
            if is_figure:
                return _Figure(value.start(), start, end, kind)
        self._next = self._needed = self.held = len(data)
        return None

    def _meant(
        self, figure: _Figure, blind: Output, overruled: list[_Step]
    ) -> Generator[Output, Draw, tuple[_Draft, Spellings] | None]:
        """The model's draft of a figure that is in doubt, and its spellings."""
        written, head = figure.within(blind).decode(errors="replace"), blind.data[: figure.start]
        tests = partial(self._begins, head), partial(self._is_value, head, figure)
        is_number = figure.kind == "number"
        steps = overruled or [step for step in self._steps if self._cuts_short(step, figure, blind)]
        for at, (output, choice) in enumerate(steps[:_MOST_DRAFTS]):
            begun = [c.draw for _, c in self._steps if figure.start < c.end <= choice.start]
            draft = yield from self._draft(output, figure, begun)
            if draft and (spellings := respelt(draft.text, *tests, is_number)).texts:
                # A later draft goes on from what the mask has already bent.
                return draft, spellings._replace(is_sure=spellings.is_sure and not at)
        is_suspect = not steps and figure.lead and self._has_lost_its_point(written, figure)
        # Free text around the JSON could have had a word there, and is left as it is.
        if is_suspect and not self._begins(head, "word"):
            # A model that copies well between quotes may drop the marks from a bare number.
            draft = yield from self._draft(self._at_quote(blind, figure), figure, [])
            if draft and significant(draft.text) == significant(written):
                return draft, respelt(draft.text, *tests, is_number)
        return None

    def _wanted_number(self, lead: int, start: int) -> bool:
        """Whether the last choice opened a property's string at `start` in the place of a digit."""
        if not self._steps or (step := self._steps[-1]).choice.start != start - 1:
            return False
        if step.output.data[lead - 1 : lead] != b":":
            return False
        self._driver.settle()
        odds = step.choice.draw.odds
        return odds.removed > OVERRULED and self._vocab.token_bytes(odds.wanted)[:1].isdigit()

    def _revised(self, figure: _Figure, blind: Output) -> Writing:
        self._driver.settle()
        overruled = [step for step in self._steps if _is_overruled(step.choice, figure, blind)]
        written, head = figure.within(blind).decode(errors="replace"), blind.data[: figure.start]
        if (found := (yield from self._meant(figure, blind, overruled))) is None:
            return blind
        (draft, spellings), cause = found, overruled[0].choice if overruled else None
        output, draws = blind, list[Draw]()
        if spellings.texts != [written]:
            if (chosen := (yield from self._chosen(head, spellings.texts, draws))) is None:
                return blind
            output, figure = chosen, figure._replace(end=len(chosen.data))
            self._steps, self._next = [], figure.lead

        self._driver.settle()
        probability = draft.probability * math.prod(draw.odds.allowed[OTHER] for draw in draws)
        own_text = figure.within(output).decode(errors="replace")
        is_sure = spellings.is_sure and not self._has_lost_its_point(own_text, figure)
        doubt = cause.draw.figures[6:] if cause and not is_sure else [0.0, 0.0]
        for _, choice in overruled:
            # To want a comma after the whole figure is to want another value.
            wants_more = self._vocab.token_bytes(choice.draw.odds.wanted).startswith(b",")
            if not (output is blind and choice.start == figure.end and wants_more):
                choice.draw.excuse()
        draw = Draw(self._vocab.eos_token_ids[0], [probability] * 6 + doubt)
        own = Choice(output.length, figure.start, figure.end, figure.start, draw, draft.text)
        self._replace_choices(own, keeps_later=output is blind)
        if output is blind:
            return blind
        return self._closing(output, figure) if spellings.is_whole else self._past_forced(output)

    def _draft(
        self, origin: Output, figure: _Figure, draws: list[Draw]
    ) -> Generator[Output, Draw, _Draft | None]:
        """The value that the model writes if it goes on freely from `origin`, after `draws`."""
        rules = Rules(Hole((anything(),)), self._vocab)
        output = Output.start(rules, origin.seq, origin.drops_space)
        pattern = _JSON_DRAFT if self._is_json else _TEXT_DRAFT
        room = self._driver.room(origin.seq)
        for _ in range(_MOST_DRAFTED if room is None else min(room, _MOST_DRAFTED)):
            draws.append(draw := (yield output))
            if draw.token == NO_TOKEN or (after := output.after(draw.token)) is None:
                break
            output, data = after, origin.data + after.data
            text = codecs.utf_8_decode(data[figure.lead :], "replace")[0]
            if found := pattern.match(text + "\n" * bool(output.finish)):
                self._driver.settle()
                kinds = kinds_of(self._vocab)
                odds = (draw.odds.free[OTHER] for draw in draws if kinds[draw.token] == OTHER)
                value = (found[1] or found[2] or "").strip()
                return None if is_prose(value) else _Draft(value, math.prod(odds))
            if output.finish or is_prose(text) or "\n" in text.lstrip():
                break
        return None

    def _at_quote(self, blind: Output, figure: _Figure) -> Output:
        """Where the model would be if it had opened a string in the place of `figure`."""
        seq, size = self._steps[-1].output.seq, self._steps[-1].choice.start
        while size > figure.lead:
            seq, size = seq.prefix(len(seq) - 1), size - len(self._vocab.token_bytes(seq[-1]))
        data = blind.data[: figure.start] + b'"'
        seq = seq.extend(self._tokens(data[max(size, 0) :]))
        return replace(blind, seq=seq, data=data, drops_space=False)

    def _chosen(
        self, head: bytes, texts: Sequence[str], draws: list[Draw]
    ) -> Generator[Output, Draw, Output | None]:
        """The output after `head` and the one of `texts` that the model prefers, by `draws`."""
        wholes = [head + text.encode() for text in texts]
        origins = [o for o, _ in self._steps if all(each.startswith(o.data) for each in wholes)]
        if not (wholes and origins):
            return None
        origin = origins[-1]
        paths = [path for each in wholes if (path := self._path(origin, each))]
        for at in count():
            if len(paths) < 2 or any(len(path) == at + 1 for path in paths):
                break
            if len(tokens := {path[at + 1].seq[-1] for path in paths}) > 1:
                mask = mask_of(tokens, self._vocab)
                draws.append(draw := (yield replace(paths[0][at], filled=mask, likely=None)))
                paths = [path for path in paths if path[at + 1].seq[-1] == draw.token]
        return min(paths, key=len)[-1] if paths else None

    def _path(self, origin: Output, data: bytes) -> list[Output] | None:
        """The outputs from `origin` to the text `data`, if the budget allows it."""
        path = [origin]
        for token in self._tokens(data[len(origin.data) :]):
            if (after := path[-1].after(token)) is None:
                return None
            path.append(after)
        return path if path[-1].data == data else None

    def _closing(self, output: Output, figure: _Figure) -> Output:
        """The output at the next choice, at which the model cannot add to `figure`."""
        after = self._past_forced(replace(output, filled=None))
        if not after.finish and len(after.data) == figure.end:
            closers = after.allowed() & closing_mask(self._vocab)
            after.filled = closers if closers.any() else after.filled
        return after

    def _replace_choices(self, own: Choice, keeps_later: bool) -> None:
        """Lets `own` stand for the choices within its figure."""
        later = []
        while self._choices and self._choices[-1].end > own.start:
            if (choice := self._choices.pop()).start >= own.end and keeps_later:
                later.append(choice)
        self._choices += [own, *reversed(later)]

    def _begins(self, head: bytes, text: str) -> bool:
        first, data = self._steps[0].output, head + text.encode()
        return first.data.startswith(data) or self._after(data) is not None

    def _is_value(self, head: bytes, figure: _Figure, text: str) -> bool:
        if (after := self._after(head + text.encode())) is None:
            return False
        return after.can_end or any(after.write(mark, 0) for mark in _CLOSERS[figure.kind])

    def _after(self, data: bytes) -> Output | None:
        first = self._steps[0].output
        return first.write(data[len(first.data) :], 0) if data.startswith(first.data) else None

    def _tokens(self, data: bytes) -> list[int]:
        try:
            return self._vocab.encode(data.decode())
        except (UnicodeDecodeError, VocabularyError):
            return []

    def _cuts_short(self, step: _Step, figure: _Figure, blind: Output) -> bool:
        """Whether `step` wrote the mark with which the prompt goes on with this number.

        If forced text follows the mark, the model has not been asked what it would write there.
        """
        start, end = step.choice.start, step.choice.end
        if (
            figure.kind != "number"
            or start != figure.end
            or blind.data[start:end] not in _MARKS[1:]
        ):
            return False
        begun = re.escape(blind.data[figure.start : end].decode())
        return bool(re.search(rf"(?<![0-9]){begun}[0-9]", self._prompt_text))

    def _has_lost_its_point(self, text: str, figure: _Figure) -> bool:
        return figure.kind == "number" and has_lost_its_point(text, self._amounts)

    @cached_property
    def _amounts(self) -> dict[str, set[Decimal]]:
        return amounts_in(self._prompt_text)

    @cached_property
    def _prompt_text(self) -> str:
        known = (token for token in self._prompt if token < self._vocab.size)
        return b"".join(map(self._vocab.token_bytes, known)).decode(errors="replace")


def _is_overruled(choice: Choice, figure: _Figure, output: Output) -> bool:
    """Whether the mask kept the model from writing `figure` in another way."""
    if choice.draft is not None or (odds := choice.draw.odds).removed <= OVERRULED:
        return False
    vocab = output.rules.vocab
    wanted = b"" if odds.wanted in vocab.eos_token_ids else vocab.token_bytes(odds.wanted)
    if choice.start > figure.end:
        return output.data[figure.end : choice.start] in _MARKS and wanted[:1].isdigit()
    if choice.start == figure.end:
        return wanted.strip()[:1] not in (b"", b'"', b"}", b"]")
    if choice.start < figure.lead:
        before = output.data[choice.start : figure.lead]
        return choice.end >= figure.lead and wanted.startswith(before) and wanted != before
    return choice.start > figure.start or bool(wanted.strip())
