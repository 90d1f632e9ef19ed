"""Which slot of the key-value cache holds which token, and what a forward pass must add.

Invariant: the ancestors of a cached sequence are cached, and were used no earlier than it was. So
evicting the oldest first, and the longest among equals, only ever removes leaves.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from ..seq import Seq

Indices = NDArray[np.int64]

# Sorting the slots by age is worth doing once for this fraction of them.
_EVICTED_AT_ONCE = 1 / 16


@dataclass(frozen=True)
class Chain:
    """Consecutive tokens that a pass computes, each named by the sequence that it ends."""

    nodes: list[Seq]
    path: Indices
    """The slot of every token of the last sequence."""


class Slots:
    """The occupants of at most `capacity` slots."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._slot: dict[Seq, int] = {}
        self._owners: list[Seq] = []
        self._free: list[int] = []
        self._used = np.zeros(0, np.int64)
        self._clock = 0
        # The last pass's paths, which spare the next one a walk up the trie.
        self._paths: dict[Seq, Indices] = {}

    @property
    def extent(self) -> int:
        """One more than the highest slot handed out."""
        return len(self._owners)

    def __contains__(self, seq: Seq) -> bool:
        return seq in self._slot

    def cached(self, seq: Seq) -> int:
        """The length of the longest cached prefix of `seq`."""
        return len(seq) - len(self._missing(seq))

    def trim(self, most: int) -> None:
        """Frees the oldest slots if more than `most` are taken."""
        while len(self._slot) > most and self._evict(1):
            pass

    def plan(self, wanted: Collection[Seq], most_tokens: int) -> list[Chain] | None:
        """Makes room for a pass that computes `wanted` and all that they need.

        The new tokens count as cached from now on. Returns None, having added nothing, if the pass
        would have more than `most_tokens` or would not fit.
        """
        runs = self._runs(wanted)
        if sum(map(len, runs)) > most_tokens:
            return None
        self._clock += 1
        missing = [self._missing(run[-1]) for run in runs]
        known = [
            self._path(run[-1].prefix(len(run[-1]) - len(nodes)))
            for run, nodes in zip(runs, missing, strict=True)
        ]
        for path in known:
            self._used[path] = self._clock
        if not self._admit([node for run in runs for node in run if node not in self._slot]):
            return None

        chains = [
            Chain(run, np.concatenate([path, self._slots_of(nodes)]))
            for run, path, nodes in zip(runs, known, missing, strict=True)
        ]
        self._paths = {chain.nodes[-1]: chain.path for chain in chains}
        # Relatives become neighbours.
        return sorted(chains, key=lambda chain: chain.path.tobytes())

    def _runs(self, wanted: Collection[Seq]) -> list[list[Seq]]:
        """Each token to compute, once. A wanted one is computed even if cached, for its logits."""
        runs, taken = [], set[Seq]()

        def is_due(node: Seq) -> bool:
            return node not in taken and (node in wanted or node not in self._slot)

        for leaf in sorted(wanted, key=len, reverse=True):
            if run := list(takewhile(is_due, leaf._lineage())):
                taken.update(run)
                runs.append(run[::-1])
        return runs

    def _missing(self, seq: Seq) -> list[Seq]:
        return list(takewhile(lambda node: node not in self._slot, seq._lineage()))[::-1]

    def _path(self, seq: Seq) -> Indices:
        if seq not in self._paths:
            self._paths[seq] = self._slots_of(list(seq._lineage())[::-1])
        return self._paths[seq]

    def _slots_of(self, nodes: list[Seq]) -> Indices:
        return np.fromiter(map(self._slot.__getitem__, nodes), np.int64, len(nodes))

    def _admit(self, nodes: list[Seq]) -> bool:
        lacking = len(nodes) - (self.capacity - len(self._slot))
        if lacking > 0 and not self._evict(lacking):
            return False
        for node in nodes:
            if self._free:
                self._slot[node] = slot = self._free.pop()
                self._owners[slot] = node
            else:
                self._slot[node] = len(self._owners)
                self._owners.append(node)
        if len(self._used) < self.extent:
            self._used = np.pad(self._used, (0, self.extent))
        self._used[self._slots_of(nodes)] = self._clock
        return True

    def _evict(self, count: int) -> bool:
        """Frees at least `count` slots that the current pass does not need, if it can."""
        lengths = np.fromiter(map(len, self._owners), np.int64, self.extent)
        used = self._used[: self.extent]
        idle = np.flatnonzero((used < self._clock) & (lengths > 0))
        if len(idle) < count:
            return False
        order = np.lexsort((-lengths[idle], used[idle]))
        victims = idle[order[: max(count, int(self.capacity * _EVICTED_AT_ONCE))]].tolist()
        for slot in victims:
            del self._slot[self._owners[slot]]
            self._owners[slot] = Seq()
        self._free += victims
        return True
