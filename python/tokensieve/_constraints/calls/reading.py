"""Finds the calls in a text that is known to match their constraint."""

import re
from collections.abc import Callable, Iterator, Mapping

from .formats import Format, Gap, Maybe, Pieces, Slot
from .writing import CALL_ID, spelt

ReadArguments = Callable[[str, int], tuple[str, int]]
"""Takes the text and the start of the arguments, and gives them as JSON, with their end."""


def find_calls(
    text: str, form: Format, readers: Mapping[str, ReadArguments]
) -> Iterator[tuple[str, str, str | None]]:
    """Each call's name, arguments as JSON, and id."""
    names = {slot: {spelt(name, slot): name for name in readers} for slot in Slot}

    def compiled(*pieces: Pieces) -> re.Pattern[str]:
        return re.compile("".join(_pattern(part, names) for part in pieces))

    spellings = [(s, compiled((s.trigger,), s.lead, s.head)) for s in form.spellings]
    triggers = re.compile("|".join(re.escape(spelling.trigger) for spelling in form.spellings))
    at = 0
    while trigger := triggers.search(text, at):
        at = trigger.start() + 1
        for spelling, opening in spellings:
            if not (head := opening.match(text, trigger.start())):
                continue
            while head:
                slot = Slot.NAME if Slot.NAME in spelling.head else Slot.QUOTED_NAME
                name = names[slot][head["name"]]
                arguments, at = readers[name](text, head.end())
                tail = compiled(spelling.tail).match(text, at)
                assert tail is not None
                yield name, arguments, head.groupdict().get("id") or tail.groupdict().get("id")
                at = tail.end()
                has_more = spelling.separator is not None
                more = compiled(spelling.separator or (), spelling.head)
                head = more.match(text, at) if has_more else None
            close = compiled(spelling.close).match(text, at)
            assert close is not None
            at = close.end()
            break


def _pattern(pieces: Pieces, names: Mapping[Slot, Mapping[str, str]]) -> str:
    parts = []
    for piece in pieces:
        match piece:
            case Gap(pattern):
                parts.append(f"(?:{pattern})")
            case Maybe(inner):
                parts.append(f"(?:{_pattern(inner, names)})?")
            case Slot.ID:
                parts.append(f"(?P<id>{CALL_ID})")
            case Slot():
                longest_first = sorted(names[piece], key=len, reverse=True)
                parts.append(f"(?P<name>{'|'.join(map(re.escape, longest_first))})")
            case str():
                parts.append(re.escape(piece))
    return "".join(parts)
