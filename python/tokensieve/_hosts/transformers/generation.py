"""One call of a host's decoding loop: its prompts, its rows' masks, and how each row ended."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..._constraints import Constraint, compile
from ..._masking.bits import allow_only
from ..._native import Matcher, fill_masks
from ..._vocabulary import Vocabulary, output_bytes
from .tree import Batch, MatcherTree, Node, Tokens, are_same


class Compiled:
    """One constraint for each prompt, or one for all, compiled for a vocabulary and a budget."""

    def __init__(
        self, constraints: Sequence[Constraint], vocab: Vocabulary, max_tokens: int | None
    ) -> None:
        self.vocab = vocab
        self.has_budget = max_tokens is not None
        starts = {
            constraint: compile(constraint, vocab).matcher(
                max_tokens, drop_first_space=vocab.drops_first_space
            )
            for constraint in dict.fromkeys(constraints)
        }
        self._starts = [starts[constraint] for constraint in constraints]
        self.only_end = vocab.new_mask()[0]
        allow_only(self.only_end, vocab.eos_token_ids)

    def __len__(self) -> int:
        return len(self._starts)

    def new_tree(self) -> MatcherTree:
        return MatcherTree([start.fork() for start in self._starts], self.vocab.size)


@dataclass(frozen=True)
class Ending:
    """What became of one row."""

    text: bytes
    fault: str | None
    """Why the text is not valid, if it is not."""
    is_cut_short: bool
    """The text is valid, but the model did not end it and could have written more."""
    closed_by_budget: bool


class Generation:
    """The rows that grow from one batch of prompts."""

    def __init__(self, compiled: Compiled, prompts: Tokens) -> None:
        rows, groups = len(prompts), len(compiled)
        if groups > 1 and (rows % groups or not _are_copies(prompts, groups)):
            raise ValueError(
                f"there are {groups} constraints, but the batch does not hold {groups} prompts; "
                "give one constraint for each prompt of the batch, or a single one for all"
            )
        self.compiled = compiled
        self.prompts = prompts.copy()
        self._batch = Batch(compiled.new_tree(), groups, rows)
        self._mask = compiled.vocab.new_mask(rows)
        self._blocked: set[Node] = set()

    def follow(self, input_ids: Tokens, *, is_sure: bool = False) -> bool:
        """Moves to the rows of `input_ids`, unless they belong to another generation.

        With `is_sure`, rows that begin with the prompts are never taken for new prompts.
        """
        length = self.prompts.shape[1]
        if not are_same(input_ids[:, :length], self.prompts):
            return False
        return self._batch.move_to(input_ids[:, length:]) or is_sure

    def mask(self) -> NDArray[np.int32]:
        """The tokens that each row may take next. A row that is over may only end."""
        matchers = list(map(self._live, self._batch.nodes))
        fill_masks(matchers, self._mask)
        if over := [row for row, matcher in enumerate(matchers) if matcher is None]:
            self._mask[over] = self.compiled.only_end
        return self._mask

    def block(self, rows: Sequence[int]) -> list[int]:
        """Notes that the host bans all that `rows` may take; returns those that were not over."""
        nodes = self._batch.nodes
        live = [row for row in rows if self._live(nodes[row]) is not None]
        self._blocked.update(nodes[row] for row in live)
        return live

    def wrote(self, output: Tokens) -> bool:
        """Whether every row of `output` extends one of its constraint's prompts."""
        groups, length = len(self.compiled), self.prompts.shape[1]
        if len(output) % groups or output.shape[1] <= length:
            return False
        known = {(i * groups // len(self.prompts), p.tobytes()) for i, p in enumerate(self.prompts)}
        return all(
            (i * groups // len(output), row[:length].tobytes()) in known
            for i, row in enumerate(output)
        )

    def endings(self, output: Tokens) -> list[Ending]:
        """Reads the rows of an output that this generation `wrote`."""
        groups, rows = len(self.compiled), output[:, self.prompts.shape[1] :].tolist()
        return [self._ending(Node(i * groups // len(rows)), row) for i, row in enumerate(rows)]

    def _live(self, node: Node) -> Matcher | None:
        matcher = self._batch.tree.matcher(node)
        return None if matcher is None or matcher.is_finished else matcher

    def _ending(self, node: Node, tokens: list[int]) -> Ending:
        tree, vocab = self._batch.tree, self.compiled.vocab
        matcher, taken = tree.matcher(node), 0
        assert matcher is not None, "roots are alive"
        while taken < len(tokens) and not matcher.is_finished:
            # A matcher learns that the budget binds only when it fills a mask.
            if self.compiled.has_budget and not tree.has_child(node, tokens[taken]):
                matcher.fill_mask(self._mask)
            child = tree.child(node, tokens[taken])
            if (after := tree.matcher(child)) is None:
                break
            node, matcher, taken = child, after, taken + 1

        text = output_bytes(vocab, tokens[:taken], matcher)
        if matcher.is_finished:
            return Ending(text, None, False, matcher.closed_by_budget)

        rest = tokens[taken:]
        is_padding = not any(0 <= token < len(vocab) and vocab.is_text(token) for token in rest)
        if node in self._blocked:
            fault = "another logits processor banned every token that could follow"
        elif not is_padding:
            fault = f"token {rest[0]}, which the constraint forbids, was put after"
        elif not matcher.is_complete:
            fault = (
                "generation was cut short (give the processor generate()'s max_new_tokens to "
                f"close the text in time) at {taken} tokens, after"
            )
        else:
            fault = None
        could_go_on = fault is None and any(map(vocab.is_text, matcher.allowed_tokens()))
        return Ending(text, fault, could_go_on, matcher.closed_by_budget)


def _are_copies(prompts: Tokens, groups: int) -> bool:
    """Whether each group of rows is one prompt, as beams and extra samples are."""
    grouped = prompts.reshape(groups, len(prompts) // groups, prompts.shape[1])
    return bool((grouped == grouped[:, :1]).all())
