"""Puts what the probes of a template show together as a format's data."""

from dataclasses import replace
from typing import Any

from . import calls
from .arguments import ONE, Style, style_of
from .markers import (
    ARGUMENTS,
    CONTENT,
    ID,
    NAME,
    QUOTED_NAME,
    TAG,
    Parts,
    after,
    atoms,
    before,
    first_tag,
    layout,
    margin,
    markers,
    parts,
    solid,
)
from .probes import ANSWER, message, not_understood, skeleton
from .reasoning import Turns

_LONGEST_HEADER = 100


class Inference:
    """The parts of a format that any template shows, and then those of its calls."""

    style: Style
    """How arguments are written, once `with_calls` has found it."""

    def __init__(self, turns: Turns) -> None:
        self._turns, self._prober = turns, turns.prober
        answer = skeleton(turns.body(message(ANSWER)) or "")
        self._lead, found, self._end = answer.partition(CONTENT)
        if not found:
            raise not_understood("it does not write an assistant's message")
        # Some templates end a turn only when another follows.
        earlier = self._prober.earlier_turn(message(ANSWER)) or ""
        self._endings = [self._end, _tag_after(earlier.partition(ANSWER)[2])]
        self._reserved = markers(turns.block.closer)[:1] if turns.block else []

    def without_calls(self) -> dict[str, Any]:
        """The parts that do not depend on calls. Any header of an answer is in the opening."""
        data = self._data(False, False, [])
        if solid(self._lead):
            data["opening"] += parts(self._lead)
        return data

    def with_calls(self) -> dict[str, Any]:
        turns, wanted = self._turns, self._prober.template.history.call_style
        assert wanted is not None
        self.style = style_of(lambda arguments: turns.body(message("", arguments)))
        self._has_counters = False
        one, two = self._calling("", 1), self._calling("", 2)
        if one is None or not (NAME in one or QUOTED_NAME in one):
            raise not_understood("it does not write the name of the tool that is called")
        if one.count(ARGUMENTS) != 1:
            raise not_understood("it does not write a call's arguments once")
        if two and _numbers(one) != _numbers(two):
            self._has_counters = True
            one, two = self._calling("", 1) or one, self._calling("", 2)
        found = calls.runs(one, two)
        if len(found) > 1:
            # A lone call closes early, and the next one must not be taken for content.
            self._reserved += TAG.findall(found[1].middle or "")
        if calls.reordered(one) != one and calls.asks_for_other_order(self._prober.preface, one):
            found += calls.runs(calls.reordered(one), two and calls.reordered(two))
        middles = "".join(run.middle or "" for run in found)
        found = [self._closed(run, middles) for run in found]

        has_headers = bool(solid(self._lead))
        arrange = self._in_messages if has_headers else self._around_content
        found, data = arrange(found)
        ids = "[0-9A-Za-z]{9}" if wanted.ids == "short" else _id_pattern(one)
        gaps = [gap for run in found if (gap := run.repeats_whole()) and not solid(gap)]
        return {
            **self._data(True, has_headers, data.pop("margins")),
            "spellings": [run.spelling(has_headers, ids) for run in dict.fromkeys(found)],
            "arguments": self.style.data,
            "between": layout("\n", *gaps),
            "parallel": any(run.middle is not None for run in found),
            **data,
        }

    def _calling(self, content: str | None, count: int) -> str | None:
        text = self._turns.body(message(content, *[ONE] * count))
        if text is None:
            return None
        text = skeleton(self.style.replace(text, ARGUMENTS))
        text = calls.with_counters(text) if self._has_counters else text
        return calls.with_optional_id(calls.as_json(text))

    def _head(self, content: str | None, run: calls.Run) -> str | None:
        """What stands before the first call in a message with this content."""
        head, found, _ = (self._calling(content, 1) or "").partition(run.core)
        return head if found and "None" not in atoms(head) else None

    def _closed(self, run: calls.Run, middles: str) -> calls.Run:
        """`run` without the end of the turn, which is noted."""
        known = [marker for ending in self._endings for marker in markers(ending)]
        following = ""
        if not solid(self._end):
            earlier = self._prober.earlier_turn(message("", ONE)) or ""
            last = "".join(markers(run.tail)[-1:])
            following = _tag_after(earlier.rpartition(last)[2]) if last else ""
        close, ending = calls.split_ending(run.tail, known, None if following else middles)
        self._endings.append(ending if solid(ending) else ending + following)
        return replace(run, tail=close)

    def _around_content(self, found: list[calls.Run]) -> tuple[list[calls.Run], dict[str, Any]]:
        first = found[0]
        heads = [self._head(None, first), (self._head(ANSWER, first) or "").partition(CONTENT)[2]]
        found += [replace(first, head=head) for head in heads if head and solid(head)]
        margins = [margin(run.head) for run in found]
        found = [replace(run, head=run.head.lstrip()).with_optional_type() for run in found]
        if not all(run.head for run in found):
            raise not_understood("nothing tells a call from an answer")
        are_marked = all(first_tag(run.head + NAME) for run in found)
        signs = None if are_marked else "|".join(dict.fromkeys(run.sign() for run in found))
        content = {"around": {"avoiding": signs}}
        return found, {"margins": margins, "content": content}

    def _in_messages(self, found: list[calls.Run]) -> tuple[list[calls.Run], dict[str, Any]]:
        first = found[0]
        spoken = self._head(ANSWER, first) or ""
        lead, _, rest = spoken.partition(CONTENT)
        # With no content, a template may still write an empty message.
        empty = before(first.head, self._head(None, first) or first.head) or ""
        if self._head(None, first) == "":
            empty = first.head
        elif not solid(empty) and solid(lead) and lead + rest == first.head and markers(rest)[1:]:
            empty = lead + margin(rest) + markers(rest)[0]
        if solid(empty):
            found = [replace(run, head=run.head.removeprefix(empty)) for run in found]
        closing = before(rest, found[0].head) if CONTENT in spoken else None
        block, preamble = self._turns.block, None
        is_reasoning = block and solid(block.opener) and solid(block.opener) == solid(lead)
        if closing is not None and markers(rest) and not is_reasoning:
            preamble = parts(lead + CONTENT + closing)
            self._reserved += markers(rest)[:1]
        margins = [margin(run.head) for run in found if "\n" in margin(run.head)]
        found = [replace(run, head=run.head.lstrip()) if margins else run for run in found]
        channelled = [each for run in found for each in calls.with_channel_first(run, self._lead)]
        if len(channelled) > len(found) and preamble is None and block:
            # The channel of the calls also takes what is said before them.
            header = channelled[1].head.removesuffix(found[0].head) + atoms(self._lead)[-1]
            preamble = parts(header + CONTENT + block.closer)
        # No trigger ends a message's text, so a header in it would start an unchecked call.
        self._reserved += TAG.findall(self._lead)
        self._reserved += [tag for run in found for tag in TAG.findall(run.head + run.core)[:1]]
        return channelled, {
            "margins": margins,
            "before_calls": [{"maybe": [parts(empty)]}] if solid(empty) else [],
            "content": {"messages": {"answer": parts(self._lead + CONTENT), "preamble": preamble}},
        }

    def _data(self, has_calls: bool, has_headers: bool, margins: list[str]) -> dict[str, Any]:
        opening = self._turns.opening(has_calls)
        if not has_headers:
            margins = [*margins, margin(self._lead), "\n"]
            self._reserved += filter(None, [self._turns.opening_tag()])
        endings = _longest([ending for ending in self._endings if ending])
        options = [[part for piece in _pieces(end) for part in piece] for end in endings]
        reserved = self._reserved + [marker for end in endings for marker in markers(end)]
        ending = [{"either": options}] if len(options) > 1 else [*(options or [[]])[0]]
        if 0 < len(trailer := self._prober.trailer) <= _LONGEST_HEADER:
            ending.append({"maybe": [parts(trailer)]})
        return {
            "opening": opening + layout(*margins),
            "reserved": list(dict.fromkeys(reserved)),
            "ending": ending,
        }


def _tag_after(text: str) -> str:
    return margin(text) + first_tag(text) if first_tag(text) else ""


def _numbers(text: str) -> set[str]:
    return set(filter(str.isdigit, atoms(text)))


def _id_pattern(skeleton: str) -> str:
    following = skeleton.partition(ID)[2][:1]
    return f"[0-9A-Za-z{'_.:-'.replace(following, '') if following else ''}]{{1,64}}"


def _longest(endings: list[str]) -> list[str]:
    """The endings that no other one starts with."""
    kept: list[str] = []
    for ending in sorted(endings, key=len, reverse=True):
        if all(after(other, ending) is None for other in kept):
            kept.append(ending)
    return kept


def _pieces(ending: str) -> list[Parts]:
    """Each marker of an ending is optional, since decoders drop special tokens."""
    pieces = []
    for marker in markers(ending):
        space, _, ending = ending.partition(marker)
        pieces += [layout(space), [{"maybe": [[marker]]}]]
    return [*pieces, layout(ending)]
