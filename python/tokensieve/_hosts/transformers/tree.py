"""The matcher for each row of a batch whose rows may be reordered, cut back or branched.

Invariant: a matcher advances once for each distinct run of tokens. Whatever happens to the rows
afterwards costs look-ups only.
"""

from collections.abc import Sequence
from typing import NewType

import numpy as np
from numpy.typing import NDArray

from ..._native import Matcher

Node = NewType("Node", int)
Tokens = NDArray[np.int64]


class MatcherTree:
    """Forked matchers keyed by tokens, with one root for each constraint.

    Nodes are positions in flat lists, so a long output makes no deep chain of objects.
    """

    def __init__(self, roots: Sequence[Matcher], vocab_size: int) -> None:
        self._matchers: list[Matcher | None] = list(roots)
        self._parents = [Node(root) for root in range(len(roots))]
        self._edges: dict[tuple[Node, int], Node] = {}
        self._vocab_size = vocab_size

    def matcher(self, node: Node) -> Matcher | None:
        """The state at `node`; None after an illegal token, or any token past the end."""
        return self._matchers[node]

    def has_child(self, node: Node, token: int) -> bool:
        return (node, token) in self._edges

    def child(self, node: Node, token: int) -> Node:
        child = self._edges.get((node, token))
        if child is None:
            state = self._advanced(self._matchers[node], token)
            child = self._edges[node, token] = Node(len(self._matchers))
            self._matchers.append(state)
            self._parents.append(node)
        return child

    def ancestor(self, node: Node, steps: int) -> Node:
        for _ in range(steps):
            node = self._parents[node]
        return node

    def descend(self, node: Node, tokens: Sequence[int]) -> tuple[Node, int]:
        """The node that `tokens` lead to, and how many of them had not been seen there."""
        before = len(self._matchers)
        for token in tokens:
            node = self.child(node, token)
        return node, len(self._matchers) - before

    def _advanced(self, matcher: Matcher | None, token: int) -> Matcher | None:
        if matcher is None or matcher.is_finished or not 0 <= token < self._vocab_size:
            return None
        fork = matcher.fork()
        return fork if fork.advance(token) else None


class Batch:
    """Follows the generated tokens of a batch from call to call, through a tree.

    The rows are divided evenly among the tree's roots, in order.
    """

    def __init__(self, tree: MatcherTree, roots: int, rows: int) -> None:
        self.tree = tree
        self.nodes = [Node(row * roots // rows) for row in range(rows)]
        self._roots = self.nodes
        self._tokens: Tokens = np.empty((rows, 0), np.int64)

    def move_to(self, tokens: Tokens) -> bool:
        """Points `nodes` at the rows of `tokens`, and returns whether they look like a next step.

        Decoding adds one token at a time to a row it has shown before. A row that leaps further,
        through tokens that the constraint forbids, is more likely to be a new prompt.
        """
        tree, nodes, is_step = self.tree, [], True
        parents = self._parents(tokens)
        if parents is not None:
            nodes = list(map(tree.child, parents, tokens[:, -1].tolist()))
        else:
            depth = self._tokens.shape[1]
            for node, old, new in zip(self.nodes, self._tokens, tokens, strict=True):
                shared = _common_prefix(old, new)
                fork = tree.ancestor(node, depth - shared)
                end, unseen = tree.descend(fork, new[shared:].tolist())
                nodes.append(end)
                is_step &= unseen <= 1 or tree.matcher(end) is not None
        self.nodes, self._tokens = nodes, tokens.copy()
        return is_step

    def _parents(self, tokens: Tokens) -> list[Node] | None:
        """The last call's nodes, if each row adds one token to one of that call's rows."""
        if tokens.shape[1] != self._tokens.shape[1] + 1:
            return None
        stems = tokens[:, :-1]
        if are_same(stems, self._tokens):
            return self.nodes
        known = dict(zip(self._keys(self._tokens), self.nodes, strict=True))
        keys = self._keys(stems)
        return [known[key] for key in keys] if known.keys() >= set(keys) else None

    def _keys(self, tokens: Tokens) -> list[tuple[Node, bytes]]:
        return [(root, row.tobytes()) for root, row in zip(self._roots, tokens, strict=True)]


def are_same(a: Tokens, b: Tokens) -> bool:
    """Runs far less code than `np.array_equal`, which tells after a model empties the caches."""
    return a.shape == b.shape and a.tobytes() == b.tobytes()


def _common_prefix(a: Tokens, b: Tokens) -> int:
    length = min(len(a), len(b))
    differences = np.flatnonzero(a[:length] != b[:length])
    return int(differences[0]) if differences.size else length
