"""Constraints from grammars in Lark's and llama.cpp's notations."""

import os
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from .._display import brief
from .._errors import ConstraintError
from .._native import Language
from .base import Constraint

Lexer = Literal["words", "exact", "greedy"]
_LEXERS = get_args(Lexer)
_IMPORT = re.compile(r"^[ \t]*%import[ \t]*(\.?)([\w.]+)[ \t]*(\(?)", re.MULTILINE | re.ASCII)


class Lark(Constraint):
    """The texts of a grammar in Lark's notation.

    Args:
        text: The grammar.
        start: The rule that a whole text must match.
        lexer: "exact" admits every division of a text into terminals. "words" does too, but in a
            grammar with `%ignore`, no two words run together. "greedy" admits only the division
            that Lark's LALR parser would make: longest match, with keywords before names.
        indent: Supplies `_INDENT` and `_DEDENT` after `_NEWLINE`, as for Python.
        imports: The text of each grammar that `%import` names, by its dotted name. `common`,
            `unicode` and the terminals of `python` are built in.
    """

    __module__ = "tokensieve"
    __slots__ = ("_imports", "_options", "_text")

    def __init__(
        self,
        text: str,
        start: str = "start",
        lexer: Lexer = "words",
        indent: bool = False,
        *,
        imports: Mapping[str, str] | None = None,
    ) -> None:
        _check_strings(text=text, start=start)
        if lexer not in _LEXERS:
            raise ConstraintError(f"lexer must be one of {_LEXERS}, not {brief(lexer)}")
        if not isinstance(imports, Mapping | None):
            raise TypeError(f"imports must map names to grammars, not be {brief(imports)}")
        self._text = text
        self._options = (start, lexer, bool(indent))
        self._imports = tuple(sorted((imports or {}).items()))
        self._language = Language.lark(text, start, lexer, bool(indent), self._imports)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        start: str = "start",
        lexer: Lexer = "words",
        indent: bool = False,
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
        return cls(text, start, lexer, indent, imports=imports)

    def _key(self) -> Hashable:
        start, lexer, indent = self._options
        texts = [self._text, *(text for _, text in self._imports)]
        is_exact = lexer == "words" and not any("%ignore" in text for text in texts)
        return self._text, start, "exact" if is_exact else lexer, indent, self._imports

    def _fields(self, plain: bool) -> dict[str, Any]:
        options = dict(zip(("start", "lexer", "indent"), self._options, strict=True))
        return {"text": self._text, **options, "imports": dict(self._imports)}

    def __repr__(self) -> str:
        start, lexer, indent = self._options
        return f"Lark({brief(self._text)}, start={brief(start)}, {lexer=}, {indent=})"


class Gbnf(Constraint):
    """The texts that the rule `start` matches in a grammar in llama.cpp's notation.

    Left recursion, a `|` at the start of a line and `_` in names are allowed too.
    """

    __module__ = "tokensieve"
    __slots__ = ("_start", "_text")

    def __init__(self, text: str, start: str = "root") -> None:
        _check_strings(text=text, start=start)
        self._text, self._start = text, start
        self._language = Language.gbnf(text, start)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], start: str = "root") -> "Gbnf":
        """Reads a UTF-8 file."""
        return cls(_read(Path(path)), start)

    def _key(self) -> tuple[str, str]:
        return self._text, self._start

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"text": self._text, "start": self._start}

    def __repr__(self) -> str:
        return f"Gbnf({brief(self._text)}, start={brief(self._start)})"


def _check_strings(**arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, str):
            hint = "; from_file reads a file" if isinstance(value, os.PathLike) else ""
            raise TypeError(f"{name} must be a str, not {type(value).__name__}{hint}")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        reason = f"{brief(str(path))} is not UTF-8 at byte {error.start}; save it as UTF-8"
        raise ConstraintError(reason) from None
