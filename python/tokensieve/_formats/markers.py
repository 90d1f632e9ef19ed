"""Skeletons: what a template wrote, with one character in place of each thing that was probed.

They are compared and cut by atoms, so that no cut falls inside what may be a special token.
"""

import re
from typing import Any

# These are noncharacters, which Unicode keeps for a program's own use.
SLOTS = "".join(map(chr, range(0xFDD0, 0xFDDC)))
CALL_SLOTS = SLOTS[:6]
NAME, QUOTED_NAME, ARGUMENTS, ID, MAYBE, END_MAYBE = list(CALL_SLOTS)
CONTENT, REASONING, KEY, VALUE, COUNTER, GAP = list(SLOTS[6:])

Parts = list[Any]

JSON_GAP = r"\n[ \t]{0,16}| ?"
# A tag whose attribute is a slot stops there.
TAG = re.compile(
    rf"<[^<>\s{SLOTS}][^<>\n{SLOTS}]{{0,80}}(?:>|(?=[{SLOTS}]))|\[/?[A-Z][A-Z_ ]+\]|◁[^◁▷\s]+▷"
)
_ATOM = re.compile(rf"{TAG.pattern}|[^\W\d]+|\d+|\s+|.", re.DOTALL)
_MARKER = re.compile(rf"(<\|\w+\|>[a-z]+<\|\w+\|>|{TAG.pattern})|[{SLOTS}]")
_WORDY = re.compile(rf"[\w{NAME}{ID}{COUNTER}]")
_PARTS: dict[str, Any] = {
    NAME: {"slot": "name"},
    QUOTED_NAME: {"slot": "quoted_name"},
    ARGUMENTS: {"slot": "arguments"},
    CONTENT: {"slot": "content"},
    REASONING: {"slot": "reasoning"},
    COUNTER: {"pattern": "[0-9]{1,6}"},
    GAP: {"pattern": JSON_GAP},
}


def atoms(text: str) -> list[str]:
    """Tags, words, numbers, runs of white space, and single characters."""
    return _ATOM.findall(text)


def shared_start(*texts: str) -> str:
    return "".join(_shared([atoms(text) for text in texts]))


def shared_end(*texts: str) -> str:
    return "".join(reversed(_shared([atoms(text)[::-1] for text in texts])))


def _shared(rows: list[list[str]]) -> list[str]:
    columns = enumerate(zip(*rows, strict=False))
    end = next((at for at, column in columns if len(set(column)) > 1), min(map(len, rows)))
    return rows[0][:end]


def solid(text: str) -> str:
    return "".join(text.split())


def after(text: str, start: str) -> str | None:
    """The rest of `text`, if it begins with `start`, white space aside."""
    if text.startswith(start):
        return text[len(start) :]
    at = 0
    for char in solid(start):
        while text[at : at + 1].isspace():
            at += 1
        if text[at : at + 1] != char:
            return None
        at += 1
    return text[at:]


def before(text: str, end: str) -> str | None:
    """The rest of `text`, if it finishes with `end`, white space aside."""
    rest = after(text[::-1], end[::-1])
    return rest and rest[::-1]


def markers(text: str) -> list[str]:
    """The tags in `text`, and the other text line by line, without white space at its ends.

    A word between two tags, as in `<|close|>answer<|sep|>`, makes one marker with them.
    """
    pieces = _MARKER.split(text)
    return [
        marker
        for at, piece in enumerate(pieces)
        if piece
        for marker in ([piece] if at % 2 else map(str.strip, piece.split("\n")))
        if marker
    ]


def first_tag(text: str) -> str:
    """The tag that `text` starts with, after any white space. Empty if there is none."""
    found = TAG.match(text.lstrip())
    return found[0] if found else ""


def layout(*spaces: str) -> Parts:
    """A pattern for no white space, or as much as any of `spaces`."""
    if not (chars := "".join(sorted(set("".join(spaces))))):
        return []
    most = max(2 if "\n" in chars else 1, *map(len, spaces))
    spelt = chars.encode("unicode_escape").decode()
    return [{"pattern": f"[{spelt}]{{0,{most}}}"}]


def margin(text: str) -> str:
    """The white space that `text` starts with."""
    return text[: len(text) - len(text.lstrip())]


def parts(skeleton: str, ids: str = "") -> Parts:
    """The parts of a format for a skeleton. White space is optional unless it parts words."""
    stack: list[Parts] = [[]]
    found = ["", *atoms(skeleton), ""]
    for last, atom, following in zip(found, found[1:], found[2:], strict=False):
        wordy = bool(_WORDY.match(last[-1:])), bool(_WORDY.match(following))
        if atom == MAYBE:
            stack.append([])
        elif atom == END_MAYBE:
            stack[-2].append({"maybe": [stack.pop()]})
        elif atom == ID:
            stack[-1].append({"id": ids})
        elif atom in _PARTS:
            stack[-1].append(_PARTS[atom])
        elif atom.isspace() and not (any(wordy) if atom == " " else all(wordy)):
            stack[-1] += layout(atom)
        elif stack[-1] and isinstance(stack[-1][-1], str):
            stack[-1][-1] += atom
        else:
            stack[-1].append(atom)
    return stack[0]
