"""One way through a program."""

from dataclasses import dataclass
from functools import cached_property

from .._decoding.output import Finish, Output
from .._display import brief
from .._models import Seq
from .history import Node
from .requests import Finished, Gen


@dataclass(frozen=True, eq=False)
class Branch:
    """Immutable. Once settled, it is in a hole, finished or dead."""

    node: Node
    seq: Seq
    """What the model reads next, or read last."""
    written: str
    """The program's text before its hole, without what a scratch will remove."""
    logprob: float = 0.0
    """Of the tokens and the ends that were chosen in its holes."""
    length: int = 0
    """How many those are."""
    finish: Finish = "complete"
    """Whether a budget has shaped the end of one of its holes."""
    output: Output | None = None
    """Its hole's, once that is open."""
    uncounted: str | None = None
    """The count in `Usage` that settling it adds its latest choice to."""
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
        is_shown = isinstance(request, Gen) and not request.is_scratch
        return self.output.settled if self.output and is_shown else ""

    @cached_property
    def text(self) -> str:
        """The program's text that is sure to stay."""
        return self.written + self.settled

    def at(self, node: Node) -> "Branch":
        """This branch, once its program has run on to `node`."""
        literals = "".join(event.text for event in node.events if event.kind == "literal")
        is_cut = self.output and self.output.finish == "closed_by_budget"
        finish: Finish = "closed_by_budget" if is_cut else self.finish
        return Branch(node, self.seq, self.text + literals, self.logprob, self.length, finish)

    def obituary(self) -> str:
        request = self.node.request
        if not isinstance(request, Gen):
            return str(self.cause)
        name = f"number {self.node.holes + 1}" if request.name is None else brief(request.name)
        text = "" if self.output is None else f" after {brief(self.output.text)}"
        return (
            f"in hole {name}, constrained by {request.hole.description[:150]},{text}: {self.cause}"
        )
