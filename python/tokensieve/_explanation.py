"""Why a text does not match."""

from dataclasses import dataclass, field


@dataclass(frozen=True, repr=False)
class Explanation:
    """Whether a text matches, and if not, why. It is true if the text matches, and prints well."""

    __module__ = "tokensieve"

    ok: bool
    incomplete: bool = False
    """Whether nothing is wrong but that the text stops early."""
    offset: int | None = None
    """How much of the text can still be completed: characters of a str, or bytes of bytes."""
    line: int | None = None
    column: int | None = None
    """Of `offset`. Lines and columns count from 1."""
    path: str | None = None
    """The JSON Pointer of the value at fault, or else the name of the grammar's rule."""
    found: str = ""
    expected: str = ""
    notes: tuple[str, ...] = ()
    """Sentences that say more, such as which option would admit the text."""
    _printed: str = field(default="The text matches.", compare=False)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._printed

    def __repr__(self) -> str:
        return f"<Explanation: {self._printed.splitlines()[0]}>"
