"""From the skeletons of one call and of two to a format's spellings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from .markers import (
    ARGUMENTS,
    CALL_SLOTS,
    COUNTER,
    END_MAYBE,
    GAP,
    ID,
    JSON_GAP,
    MAYBE,
    NAME,
    QUOTED_NAME,
    SLOTS,
    TAG,
    atoms,
    before,
    first_tag,
    markers,
    parts,
    solid,
)

_CORE = re.compile(f"[{CALL_SLOTS}](?:.*[{CALL_SLOTS}])?", re.DOTALL)
_JSON_GAPS = re.compile(
    rf'(?:(?<=\{{)(?=\s*")|(?<=\[)(?=\s*\{{)|(?<=,)(?=\s*["{{])'
    rf'|(?<=["}}{ARGUMENTS}])(?=\s*[}}\]]))(\s*)'
)
_BARE_OBJECT = re.compile(rf'(?:\[{GAP})?(\{{{GAP})"(\w+)": ')
_TYPE = f'{MAYBE}"type": "function",{GAP}{END_MAYBE}'


@dataclass(frozen=True)
class Run:
    """`head · core · (middle · core)* · tail`. A core is a call's first slot to its last."""

    head: str
    core: str
    middle: str | None
    tail: str

    def trigger(self, is_header: bool) -> str:
        """What starts the run: a tag, or the fixed text of its first line."""
        fixed = re.split(f"[{SLOTS}\n]", self.head)[0]
        return fixed if is_header else first_tag(self.head + NAME) or fixed.rstrip()

    def repeats_whole(self) -> str | None:
        """The white space between two calls, if each has a head and a tail of its own."""
        if self.middle is None or solid(self.middle) != solid(self.tail + self.head):
            return None
        return self.middle.removeprefix(self.tail).removesuffix(self.head) if self.head else None

    def spelling(self, is_header: bool, ids: str) -> dict[str, Any]:
        trigger, between = self.trigger(is_header), self.repeats_whole()
        has_separator = self.middle is not None and (between is None or bool(solid(between)))
        return {
            "trigger": trigger,
            "lead": parts(self.head[len(trigger) :]),
            "call": parts(self.core, ids),
            "separator": parts(self.middle or "") if has_separator else None,
            "close": parts(self.tail),
        }

    def with_optional_type(self) -> "Run":
        """Models often start a bare JSON call as the definitions of their tools start."""
        found = _BARE_OBJECT.fullmatch(self.head)
        if not found or found[2] == "type":
            return self
        return replace(self, head=self.head.replace(found[1], found[1] + _TYPE, 1))

    def sign(self) -> str:
        """A regex for the start of a call, which content must not hold."""
        if tag := first_tag(self.head + NAME):
            return re.escape(tag)
        if _TYPE in self.head:
            # Its members may be spaced and ordered in any way.
            core = self.core.partition(MAYBE)[0]
            keys = "|".join(re.findall(r'"(\w+)":', self.head.partition(_TYPE)[2] + core))
            bracket = r"\[\s*" if self.head.startswith("[") else ""
            return rf'{bracket}\{{\s*"(?:(?:{keys})"\s*:|type"\s*:\s*"function")'
        start = self.head
        if not re.search(r"[^\W\d]", start):
            start += re.split(f"[{ARGUMENTS}{MAYBE}]", self.core)[0]
        signs = {NAME: r"[\w.-]+", QUOTED_NAME: '"[^"]*"', ID: r"[\w.:-]+", COUNTER: "[0-9]+"}
        found = atoms(start.replace(GAP, " ").strip())
        return "".join(r"\s*" if a.isspace() else signs.get(a, re.escape(a)) for a in found)


def with_counters(text: str) -> str:
    return "".join(COUNTER if atom.isascii() and atom.isdigit() else atom for atom in atoms(text))


def as_json(text: str) -> str:
    """`text` with the freedoms of JSON, if the arguments are a member of a JSON object."""
    if not re.search(rf'"\s*:\s*{ARGUMENTS}', text):
        return text
    text = _JSON_GAPS.sub(lambda gap: GAP if re.fullmatch(JSON_GAP, gap[1]) else gap[1], text)
    return re.sub(r'":(?!\s)', '": ', text).replace(f'"{NAME}"', QUOTED_NAME)


def with_optional_id(text: str) -> str:
    """Models often leave out an id that has a member or a marker of its own."""
    own = rf',{GAP}"\w+": "{ID}"|(?<={NAME})(?:{TAG.pattern}){ID}(?={TAG.pattern})'
    return re.sub(own, lambda found: MAYBE + found[0] + END_MAYBE, text)


def reordered(text: str) -> str:
    """`text` with the name and the arguments the other way round, if they are JSON members."""
    name, arguments = rf'"\w+": {QUOTED_NAME}', rf'"\w+": {ARGUMENTS}'
    either = f"(?={name},{GAP}{arguments}|{arguments},{GAP}{name})"
    return re.sub(f"{either}({name}|{arguments}),{GAP}({name}|{arguments})", rf"\2,{GAP}\1", text)


def asks_for_other_order(preface: str, one: str) -> bool:
    """Whether the template's instructions show a call's members in another order than `one`."""
    first, second = re.findall(rf'"(\w+)": [{QUOTED_NAME}{ARGUMENTS}]', one)[:2]
    return bool(re.search(rf"\{{\s*.{second}.: ?[^{{}}]*, ?.{first}.:", preface))


def runs(one: str, two: str | None) -> list[Run]:
    """What the skeletons of one call and of two show. The first run is that of one call."""
    core = _CORE.search(one)
    assert core is not None
    head, tail = one[: core.start()], one[core.end() :]
    pieces = (two or "").split(core[0])
    if len(pieces) != 3 or _CORE.search("".join(pieces)):
        return [Run(head, core[0], None, tail)]
    several = Run(pieces[0], core[0], pieces[1], pieces[2])
    is_alike = (several.head, several.tail) == (head, tail)
    return [several] if is_alike else [Run(head, core[0], None, tail), several]


def with_channel_first(run: Run, answer: str) -> Iterator[Run]:
    """A header that has a recipient and then a channel may have them the other way round.

    Models with such headers also mark the type of the message's body, which templates leave out.
    """
    channel = first_tag(answer)
    found = re.fullmatch(
        rf"{NAME}({re.escape(channel)}\w+)(.*?)((?:{TAG.pattern}){ARGUMENTS})", run.core
    )
    if not (channel and found and run.head.startswith(" ") and not TAG.search(run.head)):
        yield run
        return
    name, kind, body = found.groups()
    kinds = MAYBE + kind + END_MAYBE if kind else ""
    if "channel" in channel:
        marker = channel.replace("channel", "constrain")
        kinds += f"{MAYBE} {marker}json{END_MAYBE}".replace(" ", f"{MAYBE} {END_MAYBE}")
    yield Run(run.head, NAME + name + kinds + body, run.middle, run.tail)
    middle = run.middle and before(run.middle, run.head)
    middle = middle and middle + name + run.head
    yield Run(name + run.head, NAME + kinds + body, middle, run.tail)


def split_ending(tail: str, known: list[str], middles: str | None) -> tuple[str, str]:
    """A run's tail, as what closes the calls and what ends the turn.

    `known` are the markers that end an answer. If none is there, the last tag ends the turn, unless
    it closes an element or is in `middles`, which stand between calls. Without `middles`, it never
    does.
    """
    close = tail.rstrip()
    while end := next((marker for marker in known if close.endswith(marker)), None):
        close = close.removesuffix(end).rstrip()
    if close == tail.rstrip() and middles is not None and (last := "".join(markers(close)[-1:])):
        is_own = last in middles or last[1:2] == "/"
        if TAG.fullmatch(last) and not is_own:
            close = close.removesuffix(last).rstrip()
    return close, tail[len(close) :]
