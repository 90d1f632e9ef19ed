"""Following a host that shows only token ids, in rows that it may reorder, cut back or branch.

Invariant: a guard is made once for each distinct run of tokens. Whatever happens to the rows
afterwards costs look-ups only.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import NoValidOutput
from .._vocabulary import output_bytes
from .guard import Guard, mask_rows

Tokens = NDArray[np.integer[Any]]

BLOCKED = "another logits processor banned every token that could follow"


@dataclass(frozen=True)
class Ending:
    """What became of one row."""

    text: bytes
    fault: str | None
    """Why the text is not valid, if it is not."""
    is_cut_short: bool
    """The host ended the text, though the model could have written more."""
    closed_by_budget: bool


class Batch:
    """The rows that grow from `prompts`, which are divided evenly among the `starts`, in order."""

    def __init__(self, starts: Sequence[Guard], prompts: Tokens) -> None:
        rows, groups = len(prompts), len(starts)
        if groups > 1 and (rows % groups or not _are_copies(prompts, groups)):
            raise ValueError(
                f"there are {groups} constraints, but the batch does not hold {groups} prompts; "
                "give one constraint for each prompt of the batch, or a single one for all"
            )
        self.prompts = self.ids = prompts.copy()
        self._starts = [start.branch() for start in starts]
        self.guards = self._roots(rows)
        """The guard of each row of `ids`, the latest that the host has shown."""
        self._children: dict[tuple[Guard, int], Guard] = {}
        self._blocked: set[Guard] = set()
        self._mask = starts[0].vocab.new_mask(rows)

    def step(self, ids: Tokens) -> bool:
        """Moves to `ids` if each row adds one token to what it was, and returns whether it did."""
        if not (ids.size and _are_same(ids[:, :-1], self.ids)):
            return False
        self.guards = list(map(self._child, self.guards, ids[:, -1].tolist()))
        self.ids = ids.copy()
        return True

    def move(self, ids: Tokens, *, is_sure: bool = False) -> bool:
        """Moves to any rows that extend the prompts. Returns False if they look like new prompts.

        Decoding adds one token at a time to a row that it has shown before. Unless `is_sure`, a row
        that leaps further, through tokens that the constraint forbids, is taken for a new prompt.
        """
        if self.step(ids):
            return True
        length = self.prompts.shape[1]
        if not _are_same(ids[:, :length], self.prompts):
            return False
        roots = self._roots(len(ids))
        shown = zip(roots, self.ids[:, length:], self.guards, strict=True)
        known = {(root, row.tobytes()): guard for root, row, guard in shown}
        self.guards, self.ids, is_plausible = [], ids.copy(), True
        for root, row in zip(roots, ids[:, length:], strict=True):
            parent = guard = known.get((root, row[:-1].tobytes()), root)
            count = len(self._children)
            for token in (row if guard is root else row[-1:]).tolist():
                parent, guard = guard, self._child(guard, token)
            is_legal = not parent.is_finished and guard.failure is None
            is_plausible &= is_legal or len(self._children) <= count + 1
            self.guards.append(guard)
        return is_plausible or is_sure

    def mask(self, logits: Any, floor: float = -np.inf) -> list[int]:
        """`mask_rows`, for the latest rows. Raises any failure that is not the text's own."""
        blocked = mask_rows(logits, self.guards, self._mask, floor)
        self._blocked.update(self.guards[row] for row in blocked)
        for guard in self.guards:
            if guard.failure is not None and not isinstance(guard.failure, NoValidOutput):
                raise guard.failure
        return blocked

    def endings(self, output: Tokens) -> list[Ending] | None:
        """Reads the rows of `output`, unless one does not begin with a prompt of its constraint."""
        length, roots = self.prompts.shape[1], self._roots(len(output))
        if len(output) % len(self._starts) or output.shape[1] <= length:
            return None
        prompts = zip(self._roots(len(self.prompts)), self.prompts, strict=True)
        known = {(root, prompt.tobytes()) for root, prompt in prompts}
        rows = list(zip(roots, output, strict=True))
        if any((root, row[:length].tobytes()) not in known for root, row in rows):
            return None
        return [self.ending(row[length:].tolist(), root) for root, row in rows]

    def ending(self, tokens: list[int], root: Guard | None = None) -> Ending:
        """Reads the tokens that follow one prompt, by default the first."""
        guard, taken = root or self._starts[0], 0
        for token in tokens:
            # A matcher learns that the budget binds only when it fills a mask.
            if (guard, token) not in self._children:
                guard.fill(self._mask[0])
            if not guard.is_running or not guard.fork().accept([token]):
                break
            guard, taken = self._child(guard, token), taken + 1

        vocab, matcher, rest = guard.vocab, guard.matcher, tokens[taken:]
        text, fault, is_cut_short = output_bytes(vocab, tokens[:taken]), None, False
        if guard.is_finished:
            # An end token stays in a text that needs it.
            text += b"" if matcher.is_complete else vocab.token_bytes(tokens[taken - 1])
        elif guard in self._blocked:
            fault = BLOCKED
        # Tokens without text may be the host's padding.
        elif guard.failure or any(0 <= t < vocab.size and vocab.is_text(t) for t in rest):
            fault = str(guard.branch(*rest).failure)
        elif matcher.is_complete:
            is_cut_short = any(map(vocab.is_text, matcher.allowed_tokens()))
        else:
            fault, is_cut_short = f"generation was cut short at {taken} tokens", True
        return Ending(text, fault, is_cut_short, matcher.closed_by_budget)

    def _roots(self, rows: int) -> list[Guard]:
        return [self._starts[row * len(self._starts) // rows] for row in range(rows)]

    def _child(self, guard: Guard, token: int) -> Guard:
        if (child := self._children.get((guard, token))) is None:
            child = self._children[guard, token] = guard.branch(token)
        return child


def _are_same(a: Tokens, b: Tokens) -> bool:
    """Runs far less code than `np.array_equal`, which tells after a model empties the caches."""
    return a.shape == b.shape and a.tobytes() == b.tobytes()


def _are_copies(prompts: Tokens, groups: int) -> bool:
    """Whether each group of rows is one prompt, as beams and extra samples are."""
    grouped = prompts.reshape(groups, len(prompts) // groups, prompts.shape[1])
    return bool((grouped == grouped[:, :1]).all())
