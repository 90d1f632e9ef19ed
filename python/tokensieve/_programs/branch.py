"""One way through a program."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from .._display import brief
from .._holes.masks import Pen
from .._models import Seq
from .history import Node
from .requests import Finished, Gen
from .transcript import text_of


@dataclass(frozen=True, eq=False)
class Branch:
    """Immutable. Once settled, it is in a hole, finished or dead."""

    node: Node
    seq: Seq
    """What the model reads next, or read last."""
    logprob: float = 0.0
    """Of the tokens and the ends that were chosen in its holes."""
    length: int = 0
    """How many those are."""
    pen: Pen | None = None
    healed: bytes = b""
    """The bytes that the next token must begin with, which are not the hole's."""
    drops_space: bool = False
    answer: str | None = None
    """The text of a hole that has just ended, until the program has it."""
    last: Literal["generated_tokens", "forced_tokens"] | None = None
    """What its latest choice counts as, until it is counted."""
    cause: str | None = None
    """Why it is dead, if it is."""

    @property
    def score(self) -> float:
        return self.logprob + self.node.weight

    @property
    def is_finished(self) -> bool:
        return self.cause is None and isinstance(self.node.request, Finished)

    @property
    def is_live(self) -> bool:
        return self.cause is None and isinstance(self.node.request, Gen)

    @property
    def settled(self) -> str:
        """The text of its hole that is sure to stay."""
        request = self.node.request
        is_shown = isinstance(request, Gen) and request.scratch is None
        return self.pen.cursor.settled if self.pen is not None and is_shown else ""

    @cached_property
    def text(self) -> str:
        """The program's text that is sure to stay."""
        request = self.node.request
        kept = request.scratch if isinstance(request, Gen) else None
        return text_of(self.node.transcript[:kept]) + self.settled

    def obituary(self) -> str:
        request = self.node.request
        if not isinstance(request, Gen):
            return str(self.cause)
        name = f"number {self.node.holes + 1}" if request.name is None else brief(request.name)
        text = "" if self.pen is None else f" after {brief(self.pen.cursor.text)}"
        return (
            f"in hole {name}, constrained by {request.hole.description[:150]},{text}: {self.cause}"
        )
