"""`--template` and `--system`: a row's prompt, from its cells."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._display import brief
from ..console import UsageError
from ..values import as_text

_PART = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
_BRACES = "write {{ and }} for a brace that is text"
_FORMS = 'expected a string, a list of messages, or an object with "prompt" or "messages"'

PROMPT_COLUMNS = ("prompt", "messages")


def folded(name: str) -> str:
    """A column's name, without the differences that people do not mean."""
    return unicodedata.normalize("NFC", name).strip().casefold()


class Template:
    """Only `{column}` has a meaning in it, and nothing in a cell has any."""

    def __init__(self, user: str | None, system: str | None) -> None:
        self.user, self.system = user, system
        self._named = _names("--template", user or "")
        self.names = list(dict.fromkeys(self._named + _names("--system", system or "")))
        """The columns that it names."""
        if user is not None and not self._named:
            raise UsageError("--template names no column; put one in braces, as in {text}")
        self._columns: dict[str, str] = {}

    def bind(self, columns: Sequence[str], source: str) -> None:
        """Finds the columns that it names among those of `source`."""
        has = f"its columns are {', '.join(map(brief, columns[:20]))}"
        for name in [*self.names, *(PROMPT_COLUMNS if self.user is None else ())]:
            alike = [name] if name in columns else [c for c in columns if folded(c) == folded(name)]
            if len(alike) > 1:
                raise UsageError(f"{source} has several columns named {brief(name)}; rename one")
            if alike:
                self._columns[name] = alike[0]
            elif name in self.names:
                hint = f"; {_BRACES}" if re.search(r"""["':]|^\s*$""", name) else ""
                raise UsageError(f"{source} has no column {brief(name)}; {has}{hint}")
        if self.user is None and not self._columns.keys() & PROMPT_COLUMNS:
            raise UsageError(
                f'{source} has no column "prompt" or "messages"; {has}. '
                f'Name another with --template, as in --template "{{{columns[0][:50]}}}"'
            )

    def fill(self, cells: Mapping[str, Any], is_verbatim: bool) -> tuple[Any, str | None]:
        """The prompt and the system message. Raises `ValueError` for a row that has none."""

        def text(name: str) -> str:
            if self._columns.get(name) not in cells:
                raise ValueError(f"it has no {brief(name)}")
            return _tidy(cells[self._columns[name]])

        system = None if self.system is None else _filled(self.system, text)
        if self.user is not None:
            return _filled(self.user, text), system
        given = [cell for cell in self._sources(cells) if cell is not None]
        if len(given) != 1 or not isinstance(prompt := given[0], str | list):
            raise ValueError(_FORMS)
        return prompt if is_verbatim or isinstance(prompt, list) else _tidy(prompt), system

    def neutral(self) -> tuple[str, str | None]:
        """The prompt and the system message of a row that says nothing."""
        return self.fill(dict.fromkeys(self._columns.values(), "N/A"), is_verbatim=False)

    def is_blank(self, cells: Mapping[str, Any]) -> bool:
        """Whether the row gives the model nothing to go by."""
        return not any(map(_tidy, self._sources(cells)))

    def _sources(self, cells: Mapping[str, Any]) -> list[Any]:
        names = PROMPT_COLUMNS if self.user is None else self._named
        return [cells.get(self._columns[name]) for name in names if name in self._columns]


def _names(option: str, text: str) -> list[str]:
    parts = list(_PART.finditer(text))
    for part in parts:
        if len(part[0]) == 1:
            raise UsageError(f"{option} has a lone {part[0]} at offset {part.start()}; {_BRACES}")
    return [part[1] for part in parts if part[1] is not None]


def _filled(template: str, text: Callable[[str], str]) -> str:
    return _PART.sub(lambda part: part[0][0] if part[1] is None else text(part[1]), template)


def _tidy(cell: object) -> str:
    """A cell as text, without what depends on how it was typed and saved."""
    text = re.sub(r"\r\n?", "\n", unicodedata.normalize("NFC", as_text(cell)))
    # In several lines, the first one's indentation may matter.
    return text.rstrip() if "\n" in text else text.strip()
