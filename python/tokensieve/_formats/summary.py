"""A format's data, for people to read."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._display import printable

_SLOTS = {"quoted_name": '"NAME"'}
_SPACING = re.compile(r"(?:\\[nrt]|[\s\[\]|?]|\{[0-9,]+\})+")


def summary(data: Mapping[str, Any]) -> str:
    rows = list(_rows(data))
    width = max(len(label) for label, _ in rows) + 2
    return "\n".join(f"{label:{width}}{printable(text)}".rstrip() for label, text in rows)


def _rows(data: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    opening = _shown(data.get("opening"))
    yield "reasoning", opening if "REASONING" in opening else "none"
    if messages := data.get("content", {}).get("messages"):
        yield "content", _shown(messages.get("answer"))
    else:
        yield "content", "free text"
    for at, spelling in enumerate(data.get("spellings", ())):
        pieces = [_shown(spelling.get(key)) for key in ("lead", "call", "close")]
        yield "or" if at else "call", spelling.get("trigger", "") + "".join(pieces)
    for at, line in enumerate(_arguments(data.get("arguments", "json"))):
        yield "" if at else "arguments", line
    yield "parallel calls", "yes" if data.get("parallel", True) else "no"
    yield "end of turn", _shown(data.get("ending"), False) or "no marker"


def _arguments(style: str | Mapping[str, Any]) -> Iterator[str]:
    if isinstance(style, str):
        yield {"json": "JSON", "python": "a Python dict"}.get(style, style)
        return
    key = f"{style.get('before_key', '')}KEY{style.get('after_key', '')}"
    for form in style.get("forms", ()):
        types = ", ".join(form.get("types", ["any other type"]))
        value = form.get("as", "json").upper()
        yield f"{key}{form.get('before', '')}{value}{form.get('after', '')}  for {types}"


def _shown(parts: list[Any] | None, marks_optional: bool = True) -> str:
    """Layout is left out, and what is optional stands in ⟦ ⟧."""
    shown = ""
    value: Any
    for part in parts or ():
        kind, value = next(iter(({"marker": part} if isinstance(part, str) else part).items()))
        if kind in ("maybe", "either", "any"):
            options = [value] if kind == "any" else value
            inner = " or ".join(_shown(option, marks_optional) for option in options)
            shown += f"⟦{inner}⟧" if marks_optional and inner else inner
        elif kind == "pattern":
            shown += "" if _SPACING.fullmatch(value) else f"/{value}/"
        else:
            shown += {"id": "ID", "slot": _SLOTS.get(value, value.upper())}.get(kind, value)
    return shown
