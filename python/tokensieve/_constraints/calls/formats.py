"""How each family of models writes tool calls, as data for both the constraint and the parser."""

from enum import Enum, auto
from typing import NamedTuple

from ..._display import brief
from ..._errors import ConstraintError


class Slot(Enum):
    NAME = auto()
    QUOTED_NAME = auto()
    ID = auto()


class Gap(NamedTuple):
    """Text that varies, as a regular expression without groups."""

    pattern: str


class Maybe(NamedTuple):
    """Nothing, or `pieces`, or else `others` if there are any."""

    pieces: "Pieces"
    others: "Pieces" = ()


Pieces = tuple[str | Slot | Gap | Maybe, ...]
"""Parts in turn. A `str` is a delimiter, so it admits the special tokens that it spells."""


class Spelling(NamedTuple):
    """`trigger lead call (separator call)* close`, where a call is `head arguments tail`."""

    trigger: str
    head: Pieces
    tail: Pieces = ()
    lead: Pieces = ()
    separator: Pieces | None = None
    close: Pieces = ()

    def around_name(self) -> tuple[Pieces, Slot, Pieces]:
        """The head, divided at the name."""
        at, slot = next((at, slot) for at, slot in enumerate(self.head) if isinstance(slot, Slot))
        return self.head[:at], slot, self.head[at + 1 :]


class Format(NamedTuple):
    spellings: tuple[Spelling, ...]
    between: Pieces = (Gap("\n{0,2}"),)
    """What parts two spellings where there is no free text."""
    ending: str = ""
    """May follow the last call. It is usually an end token, which decoded text leaves out."""
    xml: str | None = None
    """The dialect of the arguments, unless they are JSON."""
    opening: str | None = None
    """A regular expression for what free text may not hold, where that is not just the triggers."""
    has_channels: bool = False
    """Whether all text stands in Harmony's messages."""


_SPACE, _LINE = Gap(" ?"), Gap("\n?")


def _member(key: str, first: bool = False) -> Pieces:
    return (*(("{",) if first else (",", _SPACE)), f'"{key}":', _SPACE)


def _named(arguments: str) -> Pieces:
    return (Slot.QUOTED_NAME, *_member(arguments))


def _json_between(begin: str, end: str, gap: Gap) -> Spelling:
    head = (*_member("name", first=True), *_named("arguments"))
    return Spelling(begin, head, ("}",), lead=(gap,), close=(gap, end))


_BREAK = Gap(r"\n[ \t]{0,8}| ?")
_LLAMA_TYPE = Maybe(('"type":', _SPACE, '"function",', _BREAK))
_LLAMA_NAME = ('"name":', _SPACE, Slot.QUOTED_NAME, ",", _BREAK, '"parameters":', _SPACE)
_LLAMA_HEAD = (_BREAK, _LLAMA_TYPE, *_LLAMA_NAME)
_LLAMA = Format(
    (
        Spelling("<|python_tag|>", ("{", *_LLAMA_HEAD), (_BREAK, "}")),
        Spelling("{", _LLAMA_HEAD, (_BREAK, "}")),
        Spelling("<function=", (Slot.NAME, ">"), ("</function>",)),
    ),
    between=(Gap("; ?|\n{0,2}"),),
    ending="<|eom_id|>",
    opening=r'<\|python_tag\|>|<function=|\{\s*"(?:(?:name|parameters)"\s*:|type"\s*:\s*"function")',
)

_MISTRAL = Format(
    (
        Spelling(
            "[TOOL_CALLS]",
            (*_member("name", first=True), *_named("arguments")),
            (Maybe((*_member("id"), '"', Slot.ID, '"')), "}"),
            lead=(_SPACE, "["),
            separator=(",", _SPACE),
            close=("]",),
        ),
        Spelling("[TOOL_CALLS]", (Slot.NAME, Maybe(("[CALL_ID]", Slot.ID)), "[ARGS]")),
    ),
    between=(),
)


def _harmony(content_type: Maybe) -> Format:
    body = (content_type, "<|message|>")
    return Format(
        (
            Spelling("<|channel|>commentary to=functions.", (Slot.NAME, *body)),
            Spelling(" to=functions.", (Slot.NAME, "<|channel|>commentary", *body)),
        ),
        between=("<|call|><|start|>assistant",),
        ending="<|call|>",
        has_channels=True,
    )


_HERMES = Format((_json_between("<tool_call>", "</tool_call>", _LINE),))
_QWEN_XML = Spelling(
    "<tool_call>",
    ("<function=", Slot.NAME, ">", _LINE),
    ("</function>",),
    lead=(_LINE,),
    close=(_LINE, "</tool_call>"),
)
_FORMATS = {
    "hermes": _HERMES,
    "qwen": _HERMES,
    "qwen_xml": Format((_QWEN_XML,), xml="qwen_xml"),
    "llama3": _LLAMA,
    "mistral": _MISTRAL,
    "harmony": _harmony(Maybe((" json",), (_SPACE, "<|constrain|>json"))),
}
UNSPACED_HARMONY = "harmony_unspaced"
"""What stored format 1 meant by "harmony": `json` may follow the name directly."""
_STORED = {UNSPACED_HARMONY: _harmony(Maybe((_SPACE, Maybe(("<|constrain|>",)), "json")))}


def format_of(choice: object) -> Format:
    """The format with this name, or with this pair of delimiters."""
    match choice:
        case str() if known := _FORMATS.get(choice) or _STORED.get(choice):
            return known
        case [str(begin), str(end)] if begin and not begin.startswith("{name}"):
            trigger, has_name, rest = begin.partition("{name}")
            if has_name:
                return Format((Spelling(trigger, (Slot.NAME, rest), (end,)),))
            return Format((_json_between(begin, end, _LINE),))
    raise ConstraintError(
        f"format must be one of {tuple(_FORMATS)}, or a pair (begin, end) whose first string "
        f"starts with some fixed text, not {brief(choice)}"
    )
