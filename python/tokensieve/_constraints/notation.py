"""Constraints from grammars in Lark's and llama.cpp's notations."""

import os
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Literal

from .._display import brief
from .._errors import ConstraintError
from .._native import Language
from .base import Constraint

Lexer = Literal["words", "exact", "greedy"]
Dialect = Literal["auto", "lark", "llguidance"]
_IMPORT = re.compile(r"^[ \t]*%import[ \t]*(\.?)([\w.]+)[ \t]*(\(?)", re.MULTILINE | re.ASCII)


class Lark(Constraint):
    """The texts of a grammar in Lark's notation, or in llguidance's dialect of it.

    Args:
        text: The grammar.
        start: The rule that a whole text must match.
        lexer: "exact" admits every division of a text into terminals. "words" does too, but in a
            grammar with `%ignore`, no two words run together. "greedy" admits only the division
            that Lark's LALR parser would make: longest match, with keywords before names.
        indent: Supplies `_INDENT` and `_DEDENT` after `_NEWLINE`, as for Python.
        imports: The text of each grammar that `%import` names, by its dotted name. `common`,
            `unicode` and the terminals of `python` are built in. In llguidance's dialect, `@name`
            names one too, which may be a JSON Schema.
        dialect: Whose reading of the text holds. "auto" takes Lark's, unless only llguidance's can
            read it, as when it has `%llguidance {}` or `%json`.
    """

    __module__ = "tokensieve"
    __slots__ = ()

    def __init__(
        self,
        text: str,
        start: str = "start",
        lexer: Lexer = "words",
        indent: bool = False,
        *,
        imports: Mapping[str, str] | None = None,
        dialect: Dialect = "auto",
    ) -> None:
        if not isinstance(imports, Mapping | None):
            raise TypeError(f"imports must map names to grammars, not be {brief(imports)}")
        imports, indent = dict(sorted((imports or {}).items())), bool(indent)
        self._language = Language.lark(text, start, lexer, indent, imports, dialect)
        options = {"start": start, "lexer": lexer, "indent": indent, "imports": imports or None}
        self._fields = {"text": text, **options, "dialect": dialect}

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        start: str = "start",
        lexer: Lexer = "words",
        indent: bool = False,
        *,
        dialect: Dialect = "auto",
    ) -> "Lark":
        """Reads a UTF-8 file, and the grammars that it imports from its own folder or below."""
        text = _read(Path(path))
        imports: dict[str, str] = {}
        pending = [("", text)]
        while pending:
            importer, source = pending.pop()
            for is_relative, dotted, is_list in _IMPORT.findall(source):
                package = importer.split(".")[:-1] if is_relative else []
                parts = [*package, *dotted.split(".")[: None if is_list else -1]]
                name = ".".join(parts)
                file = Path(path).parent / ("/".join(filter(None, parts)) + ".lark")
                # As in Lark, a file is not taken for a stock grammar unless the import has a dot.
                is_stock = not is_relative and name in ("common", "python", "unicode")
                if name not in imports and not is_stock and file.is_file():
                    imports[name] = _read(file)
                    pending.append((name, imports[name]))
        return cls(text, start, lexer, indent, imports=imports, dialect=dialect)

    def captures(self, text: str | bytes) -> dict[str, list[str]]:
        """By name, what each rule with a `capture` or a `stop_capture` matched in `text`, in order.

        Raises `NoValidOutput` if `text` does not match.
        """
        if (found := self._language.captures(text)) is None:
            raise self._mismatch(text)
        captures: dict[str, list[str]] = {}
        for name, own in found:
            captures.setdefault(name, []).append(own)
        return captures

    def _key(self) -> Hashable:
        text, start, lexer, indent, imports, dialect = self._fields.values()
        imports = imports or {}
        is_exact = lexer == "words" and not any("%ignore" in t for t in (text, *imports.values()))
        return text, start, "exact" if is_exact else lexer, indent, tuple(imports.items()), dialect


class Gbnf(Constraint):
    """The texts that the rule `start` matches in a grammar in llama.cpp's notation.

    Left recursion, a `|` at the start of a line and `_` in names are allowed too.
    """

    __module__ = "tokensieve"
    __slots__ = ()

    def __init__(self, text: str, start: str = "root") -> None:
        self._language = Language.gbnf(text, start)
        self._fields = {"text": text, "start": start}

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], start: str = "root") -> "Gbnf":
        """Reads a UTF-8 file."""
        return cls(_read(Path(path)), start)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        reason = f"{brief(str(path))} is not UTF-8 at byte {error.start}; save it as UTF-8"
        raise ConstraintError(reason) from None
