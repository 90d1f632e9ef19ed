"""Going back to the start of a value that the mask has overruled, and choosing it again.

The model drafts the value as it likes. A figure is then spelt as the constraint wants it: that is a
short value with digits and no small letters, such as a number, a date, a time or a code. A quote
becomes the passage of its source that is nearest to the draft.

Invariant: the text before `Reviser.held` never changes, and no value is revised twice.
"""

import codecs
import math
import re
from bisect import bisect_left
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

from .._constraints import Constraint
from .._errors import VocabularyError
from .._holes.hole import Hole
from .._holes.logic import anything
from .._models import Driver, Seq
from .._models.odds import OTHER, Draw, kinds_of
from .._models.sampling import NO_TOKEN
from .doubt import OVERRULED, Cause, Choice, Revision
from .drafts import After
from .figures import Amounts, Spellings, amounts_in, is_prose, misplaced, respelt, significant
from .masks import closing_mask, end_mask, mask_of, quote_mask
from .output import Output, Writing
from .passages import in_whole_words, nearest, sources_of, word_ends
from .rules import Rules
from .values import MARKS, Finder, Value, unescaped

_MOST_DRAFTS, _MOST_DRAFTED = 2, 40

_JSON_DRAFT = re.compile(r'\s*(?:"([^"\n]*)["\n]|([^\s"][^\n"]*?)(?:[\n}\]"]|,\s))')
_TEXT_DRAFT = re.compile(r'\s*(?:"([^"\n]*)["\n]|([^\s"][^\n]*?)(?:\n|[.,;]\s\D))')
_STRING_DRAFT = re.compile(r'\s*"([^"\\]*(?:\\.[^"\\]*)*)(")?', re.DOTALL)
_OPENING = re.compile(rb'[^[{]*"|\s*[0-9]')
_CLOSERS = {"number": (b",", b"}", b"]", b"\n"), "string": (b'"',), "text": ()}
# A string that may begin with one of these, although no source has it, is no quote.
_PROBES = ("qzxj", "Qzxj", "QZXJ", "0790", "1097")


class _Step(NamedTuple):
    output: Output
    choice: Choice


class _Draft(NamedTuple):
    text: str
    probability: float
    is_whole: bool
    """Whether the model ended it."""


class Reviser:
    """Follows one output, whose prompt is `prompt`, and rewrites its `choices` when it goes back.

    `after` and `past_forced` give the output at the model's next choice. Only if it `is_greedy` are
    quotes revised, so that sampled ones keep their distribution.
    """

    def __init__(
        self,
        driver: Driver,
        constraint: Constraint,
        prompt: Seq,
        choices: list[Choice],
        after: After,
        past_forced: Callable[[Output], Output],
        is_greedy: bool,
    ) -> None:
        self._driver, self._vocab, self._prompt = driver, driver.vocab, prompt
        self._choices, self._next, self._past_forced = choices, after, past_forced
        self._is_greedy, self._sources = is_greedy, sources_of(constraint) if is_greedy else ()
        self._finder = Finder(constraint, self._sources, self._wanted_number)
        self.revisions: list[Revision] = []
        self._steps: list[_Step] = []
        """The last choices, back to one before the value under way."""
        self._closed: Output | None = None
        """The last output at which the model could only close a revised value."""

    @property
    def held(self) -> int:
        """Where the text that may yet change begins."""
        return self._finder.held

    def follow(self, before: Output | None, output: Output) -> Writing:
        """The output to go on from. The last of `choices` led to `output` from `before`."""
        if before is not None:
            self._steps.append(_Step(before, self._choices[-1]))
            if before is self._closed:
                self._driver.settle()
                self._choices[-1].draw.excuse()
        while value := self._finder.finished(output):
            if self._steps:
                output = yield from self._revised(value, output)
        while len(self._steps) > 1 and self._steps[1].choice.start < self._finder.needed:
            del self._steps[0]
        return output

    def _revised(self, value: Value, blind: Output) -> Writing:
        """The output to go on from, now that the masks have led to `value` in `blind`."""
        self._driver.settle()
        is_quote = bool(value.sources) and self._is_quote(value, blind)
        value = value if is_quote else value.stripped(blind)
        overruled = [step for step in self._steps if self._is_overruled(step.choice, value, blind)]
        if is_quote:
            return (yield from self._requoted(value, blind, overruled)) if overruled else blind
        return (yield from self._respelt(value, blind, overruled)) if value.is_figure else blind

    def _respelt(self, figure: Value, blind: Output, overruled: list[_Step]) -> Writing:
        written, head = figure.within(blind).decode(errors="replace"), blind.data[: figure.start]
        steps = overruled or [step for step in self._steps if self._cuts_short(step, figure, blind)]
        removed = steps[0].choice.draw.odds.removed if steps else 0.0
        draft, spellings = yield from self._meant(figure, blind, steps)
        # JSON has no decimal comma, so the model may have dropped one before any mask acted.
        amount = "" if steps else self._misplaced(written, figure) or ""
        if re.search(r",[0-9]+$", amount) and spellings.texts in ([], [written]):
            self._note(figure, amount, removed, "prompt")
        if draft is None:
            return blind
        output, draws = blind, list[Draw]()
        if spellings.texts != [written]:
            if (chosen := (yield from self._chosen(head, spellings.texts, draws))) is None:
                if steps and draft.text != written and not figure.is_misled:
                    self._note(figure, draft.text, removed, None)
                return blind
            output, figure = chosen, figure._replace(end=len(chosen.data))

        self._driver.settle()
        probability = draft.probability * math.prod(draw.odds.allowed[OTHER] for draw in draws)
        own_text = figure.within(output).decode(errors="replace")
        if steps and not (spellings.is_sure and not self._misplaced(own_text, figure)):
            self._note(figure, draft.text, removed, "constraint")
        elif steps and (output is not blind or draft.text != written):
            self._note(figure, draft.text, removed, "spelling")
        elif output is not blind:
            self._note(figure, written, removed, "revision")
        for _, choice in overruled:
            # To want a comma after the whole figure is to want another value.
            wants_more = self._vocab.token_bytes(choice.draw.odds.wanted).startswith(b",")
            if not (output is blind and choice.start == figure.end and wants_more):
                choice.draw.excuse()
        self._replace_choices(figure, output, probability, keeps_later=output is blind)
        return blind if output is blind else self._resumed(output, figure, spellings.is_whole)

    def _meant(
        self, figure: Value, blind: Output, steps: list[_Step]
    ) -> Generator[Output, Draw, tuple[_Draft | None, Spellings]]:
        """The model's draft of a doubtful figure, from one of `steps`, and its spellings."""
        written, head = figure.within(blind).decode(errors="replace"), blind.data[: figure.start]
        tests = partial(self._begins, head), partial(self._is_value, head, figure)
        is_number, first = figure.kind == "number", None
        for at, (output, choice) in enumerate(steps[:_MOST_DRAFTS]):
            draft = yield from self._draft(output, figure, self._draws(figure, choice))
            if draft and (spellings := respelt(draft.text, *tests, is_number)).texts:
                # A later draft goes on from what the mask has already bent.
                return draft, spellings._replace(is_sure=spellings.is_sure and not at)
            first = first or draft
        is_suspect = not steps and figure.lead and self._misplaced(written, figure)
        # Free text around the JSON could have had a word there, and is left as it is.
        if is_suspect and not self._begins(head, "word"):
            # A model that copies well between quotes may drop the marks from a bare number.
            draft = yield from self._draft(self._at_quote(blind, figure), figure, [])
            if draft and significant(draft.text) == significant(written):
                return draft, respelt(draft.text, *tests, is_number)
        return first, Spellings([])

    def _requoted(self, quote: Value, blind: Output, overruled: list[_Step]) -> Writing:
        choice = overruled[0].choice
        # No free text begins within a character.
        earlier = reversed(self._steps[: self._steps.index(overruled[0]) + 1])
        origin, first = next((it for it in earlier if _is_at_character(it.output)), overruled[0])
        head, removed = blind.data[: quote.start], choice.draw.odds.removed
        draft = yield from self._draft_of_quote(origin, quote, self._draws(quote, first))
        written, found = quote.text(blind), list[tuple[str, str]]()
        for source in quote.sources:
            passage = nearest(draft.text, source) if draft.text.strip() else ""
            # The model has gone on by itself from a passage that was too short, or not unique.
            has_gone_on = written.startswith(passage) and not self._is_value(
                head, quote, quote.spelt(passage)
            )
            if has_gone_on or not passage:
                passage = in_whole_words(written, source)
            found.append((self._fitted(quote, head, passage), source))
        passage, source = max(found, key=lambda each: len(each[0]))
        output = self._reached(head + quote.spelt(passage).encode()) if passage else None
        if output is None:
            self._note(quote, draft.text, removed, None)
            return blind
        quote = quote._replace(end=len(output.data))
        is_cut = blind.is_narrowed and draft.text.startswith(passage) and draft.text in source
        if passage != draft.text or (is_cut and not draft.is_whole):
            self._note(quote, draft.text, removed, "budget" if is_cut else "constraint")
        elif passage != written:
            self._note(quote, draft.text, removed, "spelling")
        # A draft of a whole text is one line, which the model may follow with the source's next.
        goes_on = quote.kind == "text" and re.search(re.escape(passage) + "\r?\n", source)
        is_whole = self._is_value(head, quote, quote.spelt(passage)) and not goes_on
        self._replace_choices(quote, output, draft.probability, keeps_later=False)
        return self._resumed(output, quote, is_whole)

    def _is_quote(self, value: Value, blind: Output) -> bool:
        """Whether a text that is in a source had to be, and is no key."""
        head = blind.data[: value.start]
        if value.kind == "string" and self._after(blind.data[: value.end] + b'":'):
            return False
        return self._allows_only_quotes(head, value, value.text(blind))

    def _allows_only_quotes(self, head: bytes, value: Value, text: str = "") -> bool:
        """Whether `value` may begin at an odd place of a source, such as just before `text`.

        That sets a quote apart from an enum or a pattern. Unlike free text, it refuses nonsense.
        """
        odd = (
            source[at : at + len(_PROBES[0])]
            for source in value.sources
            for at in (1, max(source.find(text) - 1, 1))
        )
        nonsense = (each for each in _PROBES if not any(each in it for it in self._sources))
        is_open = any(each and self._begins(head, value.spelt(each)) for each in odd)
        return is_open and not any(self._begins(head, each) for each in nonsense)

    def _fitted(self, quote: Value, head: bytes, passage: str) -> str:
        """As many words of `passage` as the constraint and the budget allow."""

        def is_too_long(end: int) -> bool:
            return self._reached(head + quote.spelt(passage[:end]).encode()) is None

        ends = word_ends(passage)
        at = bisect_left(ends, True, key=is_too_long) if is_too_long(len(passage)) else len(ends)
        return passage[: ends[at - 1]] if at else ""

    def _wanted_number(self, lead: int, head: bytes) -> bool:
        """Whether the last choice ended `head` with a property's quote in the place of a digit."""
        if not self._steps or (step := self._steps[-1]).choice.start != len(head) - 1:
            return False
        if step.output.data[lead - 1 : lead] != b":":
            return False
        self._driver.settle()
        odds = step.choice.draw.odds
        is_digit = self._vocab.token_bytes(odds.wanted)[:1].isdigit()
        if not (self._has_lost(step.choice) and is_digit):
            return False
        string = Value(lead, len(head), len(head), "string", False, self._sources)
        return not self._allows_only_quotes(head, string)

    def _has_lost(self, choice: Choice) -> bool:
        """Whether the mask removed most of the probability, or may have changed a greedy choice."""
        odds = choice.draw.odds
        return odds.removed > min(OVERRULED, odds.free[OTHER] if self._is_greedy else 1.0)

    def _is_overruled(self, choice: Choice, value: Value, output: Output) -> bool:
        """Whether the mask kept the model from writing `value` in another way."""
        if choice.is_drafted or not self._has_lost(choice):
            return False
        token = choice.draw.odds.wanted
        wanted = b"" if token in self._vocab.eos_token_ids else self._vocab.token_bytes(token)
        if choice.start > value.end:
            return output.data[value.end : choice.start] in MARKS and wanted[:1].isdigit()
        if choice.start == value.end and value.sources and value.kind == "string":
            return wanted[:1] not in (b"", b'"')
        if choice.start == value.end:
            return wanted.strip()[:1] not in (b"", b'"', b"}", b"]")
        if choice.start < value.lead:
            before = output.data[choice.start : value.lead]
            return choice.end >= value.lead and wanted.startswith(before) and wanted != before
        if value.sources and choice.start < value.start:
            # A list or an object in its place would be no draft of a quote.
            return bool(_OPENING.match(wanted))
        return choice.start > value.start or bool(wanted.strip())

    def _draws(self, value: Value, last: Choice) -> list[Draw]:
        """Those that wrote `value`, before `last`."""
        return [choice.draw for _, choice in self._steps if value.start < choice.end <= last.start]

    def _draft(
        self, origin: Output, figure: Value, draws: list[Draw]
    ) -> Generator[Output, Draw, _Draft | None]:
        """The figure that the model writes if it goes on freely from `origin`, after `draws`."""
        pattern = _TEXT_DRAFT if figure.kind == "text" else _JSON_DRAFT

        def is_over(text: str) -> bool:
            return bool(pattern.match(text)) or is_prose(text) or "\n" in text.lstrip()

        free = yield from self._free(origin, figure, draws, _MOST_DRAFTED, is_over)
        found = pattern.match(free.text + "\n" * free.is_whole)
        text = (found[1] or found[2] or "").strip() if found else ""
        return free._replace(text=text) if text and not is_prose(text) else None

    def _draft_of_quote(
        self, origin: Output, quote: Value, draws: list[Draw]
    ) -> Generator[Output, Draw, _Draft]:
        """Like `_draft`. It may be as long as the budget would have let the quote be."""
        begun = len(origin.data[quote.lead :].decode(errors="ignore"))

        def read(text: str) -> tuple[str, bool]:
            """The value in `text`, and whether it has ended."""
            if quote.kind == "text":
                end = text.find("\n", max(begun, len(text) - len(text.lstrip())))
                return (text, False) if end < 0 else (text[:end], True)
            if string := _STRING_DRAFT.match(text):
                return unescaped(string[1]), bool(string[2])
            bare = _JSON_DRAFT.match(text)
            return (bare[2] if bare else text).strip(), bool(bare)

        most = (origin.rules.budget or 0) - origin.length
        free = yield from self._free(origin, quote, draws, most, lambda text: read(text)[1])
        text, has_ended = read(free.text)
        if has_ended or free.is_whole:
            return _Draft(text, free.probability, True)
        # The last word may have been cut.
        return free._replace(text=text[: word_ends(text)[-2:][0]])

    def _free(
        self,
        origin: Output,
        value: Value,
        draws: list[Draw],
        most: int,
        is_over: Callable[[str], bool],
    ) -> Generator[Output, Draw, _Draft]:
        """The text from the lead of `value`, with up to `most` tokens that no mask has touched."""
        stops = origin.rules.hole.stops if value.kind == "text" else ()
        rules = Rules(Hole((anything(),), stops), self._vocab)
        output, text = Output.start(rules, origin.seq, origin.drops_space), ""
        room = self._driver.room(origin.seq)
        for _ in range(most if room is None else min(room, most)):
            if (draw := (yield output)).token == NO_TOKEN:
                break
            draws.append(draw)
            output = self._next(output, draw.token)
            text = codecs.utf_8_decode((origin.data + output.data)[value.lead :], "replace")[0]
            if output.finish or is_over(text):
                break
        self._driver.settle()
        kinds = kinds_of(self._vocab)
        odds = (draw.odds.free[OTHER] for draw in draws if kinds[draw.token] == OTHER)
        return _Draft(text, math.prod(odds), bool(output.finish))

    def _at_quote(self, blind: Output, figure: Value) -> Output:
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
        if not wholes or (origin := self._origin(wholes)) is None:
            return None
        paths = [path for each in wholes if (path := self._path(origin, each))]
        for at in count():
            if len(paths) < 2 or any(len(path) == at + 1 for path in paths):
                break
            if len(tokens := {path[at + 1].seq[-1] for path in paths}) > 1:
                mask = mask_of(tokens, self._vocab)
                draws.append(draw := (yield replace(paths[0][at], filled=mask, likely=None)))
                paths = [path for path in paths if path[at + 1].seq[-1] == draw.token]
        return min(paths, key=len)[-1] if paths else None

    def _origin(self, texts: Sequence[bytes]) -> Output | None:
        """The last output so far with whose whole characters all of `texts` begin."""
        outputs = (step.output for step in reversed(self._steps))
        shared = (each for each in outputs if all(text.startswith(each.data) for text in texts))
        return next(filter(_is_at_character, shared), None)

    def _reached(self, data: bytes) -> Output | None:
        """The output with the text `data`, if the budget allows it."""
        path = (origin := self._origin([data])) and self._path(origin, data)
        return path[-1] if path else None

    def _path(self, origin: Output, data: bytes) -> list[Output] | None:
        """The outputs from `origin` to the text `data`, if the budget allows it."""
        path = [origin]
        for token in self._tokens(data[len(origin.data) :]):
            if (after := path[-1].after(token)) is None:
                return None
            path.append(after)
        return path if path[-1].data == data else None

    def _resumed(self, output: Output, value: Value, is_whole: bool) -> Output:
        """The output at the next choice after a new `value`, to which the model may have to add."""
        self._steps, self._finder.next = [], value.lead
        after = self._past_forced(replace(output, filled=None))
        if is_whole and not after.finish and len(after.data) == value.end:
            closing = end_mask if value.sources else closing_mask
            closers = after.allowed() & (quote_mask if value.kind == "string" else closing)(
                self._vocab
            )
            if closers.any():
                after.filled, self._closed = closers, after
        return after

    def _note(self, value: Value, wanted: str, removed: float, cause: Cause | None) -> None:
        self.revisions.append(Revision(value.start, value.end, wanted, removed, cause))

    def _replace_choices(
        self, value: Value, output: Output, probability: float, keeps_later: bool
    ) -> None:
        """Lets one choice with `probability` stand for those within `value`."""
        later = []
        while self._choices and self._choices[-1].end > value.start:
            if (choice := self._choices.pop()).start >= value.end and keeps_later:
                later.append(choice)
        draw = Draw(self._vocab.eos_token_ids[0], [probability] * 6 + [0.0, 0.0])
        own = Choice(output.length, value.start, value.end, value.start, draw, is_drafted=True)
        self._choices += [own, *reversed(later)]

    def _begins(self, head: bytes, text: str) -> bool:
        first, data = self._steps[0].output, head + text.encode()
        return first.data.startswith(data) or self._after(data) is not None

    def _is_value(self, head: bytes, figure: Value, text: str) -> bool:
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

    def _cuts_short(self, step: _Step, figure: Value, blind: Output) -> bool:
        """Whether `step` wrote the mark with which the prompt goes on with this number.

        If forced text follows the mark, the model has not been asked what it would write there.
        """
        start, end = step.choice.start, step.choice.end
        if figure.kind != "number" or start != figure.end or blind.data[start:end] not in MARKS[1:]:
            return False
        begun = re.escape(blind.data[figure.start : end].decode())
        return bool(re.search(rf"(?<![0-9]){begun}[0-9]", self._prompt_text))

    def _misplaced(self, text: str, figure: Value) -> str | None:
        return misplaced(text, self._amounts) if figure.kind == "number" else None

    @cached_property
    def _amounts(self) -> Amounts:
        return amounts_in(self._prompt_text)

    @cached_property
    def _prompt_text(self) -> str:
        known = (token for token in self._prompt if token < self._vocab.size)
        return b"".join(map(self._vocab.token_bytes, known)).decode(errors="replace")


def _is_at_character(output: Output) -> bool:
    return codecs.utf_8_decode(output.data, "replace")[1] == len(output.data)
