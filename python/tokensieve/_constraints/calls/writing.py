"""The constraint for calls in a format."""

import json
from collections.abc import Mapping
from itertools import groupby
from os.path import commonprefix

from ..base import Alternation, Concatenation, Constraint
from ..regular import Choice, Regex
from ..text import Text
from .dispatch import dispatch
from .formats import Format, Gap, Maybe, Pieces, Slot, Spelling

CALL_ID = "[0-9A-Za-z]{9}"


def spelt(name: str, slot: Slot) -> str:
    return json.dumps(name, ensure_ascii=False) if slot is Slot.QUOTED_NAME else name


def reply(
    form: Format, arguments: Mapping[str, Constraint], is_free: bool, parallel: bool
) -> Constraint:
    """Calls of the tools in `arguments`, which may be empty. With `is_free`, text may stand
    around them or in their place.
    """
    options: dict[str, list[Constraint]] = {}
    for spelling in form.spellings if arguments else ():
        options.setdefault(spelling.trigger, []).append(_rest(spelling, arguments, parallel))
    branches = {trigger: Alternation(rests) for trigger, rests in options.items()}
    ending = Concatenation([form.ending]).repeat(0, 1)
    started = [trigger + rest for trigger, rest in branches.items()]
    if is_free and form.opening is not None:
        plain = ~Regex(f"(?s).*(?:{form.opening}).*")
        return dispatch({}, loop=parallel, interruptions=started, plain=plain) + ending
    if is_free and not form.has_channels:
        triggers = [spelling.trigger for spelling in form.spellings]
        return dispatch(branches, () if branches else triggers, loop=parallel) + ending
    calls = []
    if branches:
        call = Alternation(started)
        calls.append(call.repeat(1, None if parallel else 1, _fixed(form.between)) + ending)
    return _harmony(calls, is_free) if form.has_channels else calls[0]


def _harmony(calls: list[Constraint], is_free: bool) -> Constraint:
    """Messages of reasoning or commentary, and then calls or the final answer."""
    markers = ("<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|call|>", "<|return|>")
    channel = "<|channel|>" + Choice(["analysis", "commentary"]) + "<|message|>"
    aside = channel + Text(until="<|end|>", excluding=markers) + "<|start|>assistant"
    closer = Alternation(["", "<|return|>", "<|end|>"])
    final = ["<|channel|>final<|message|>" + Text(excluding=markers) + closer] if is_free else []
    return aside.repeat() + Alternation([*calls, *final])


def _rest(spelling: Spelling, arguments: Mapping[str, Constraint], parallel: bool) -> Constraint:
    """What follows the trigger."""
    before, slot, after = spelling.around_name()
    named = _by_prefix({spelt(name, slot): rest for name, rest in arguments.items()}, _fixed(after))
    call = _fixed(before) + named + _fixed(spelling.tail)
    if parallel and spelling.separator is not None:
        call = call.repeat(1, None, _fixed(spelling.separator))
    return Concatenation([_fixed(spelling.lead), call, _fixed(spelling.close)])


def _by_prefix(
    options: Mapping[str, Constraint], middle: Constraint, levels: int = 16
) -> Constraint:
    """Any key, `middle` and the key's value. Keys share prefixes, so few are followed at once."""
    parts = []
    for _, group in groupby(sorted(options), key=lambda key: key[:1] if levels else key):
        keys = list(group)
        shared = commonprefix(keys)  # noqa: RUF071 - these are not paths
        rest = {key.removeprefix(shared): options[key] for key in keys}
        after = [_by_prefix(rest, middle, levels - 1)] if keys[1:] else [middle, rest[""]]
        parts.append(Concatenation([Choice([shared]), *after]))
    return Alternation(parts)


def _fixed(pieces: Pieces) -> Constraint:
    """The constraint for pieces that hold no name."""
    parts: list[Constraint | str] = []
    for piece in pieces:
        match piece:
            case Gap(pattern):
                parts.append(Regex(pattern))
            case Maybe(inner, others):
                either = _fixed(inner) | _fixed(others) if others else _fixed(inner)
                parts.append(either.repeat(0, 1))
            case Slot():
                parts.append(Regex(CALL_ID))
            case str():
                parts.append(piece)
    return Concatenation(parts)
