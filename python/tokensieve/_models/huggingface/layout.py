"""Arranging the tokens of a pass for attention.

The tokens lie side by side in one row, so the model's other layers see no padding. For attention,
relatives form a group that reads their common keys once, and groups of like size form a padded
block that takes one kernel call. Blocks come in a few sizes, since cuDNN plans anew for each shape.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .slots import Chain, Indices

# Fetching a key from the cache costs about as much as attending to it from this many queries.
_FETCH_COST = 4


@dataclass(frozen=True)
class Grain:
    """The sizes of blocks."""

    queries: int
    keys: int
    """The least steps between sizes."""
    sizes: int
    """How many sizes lie between a power of two and the next."""

    def shape(self, groups: int, queries: int, keys: int) -> tuple[int, int, int]:
        queries = 1 if queries == 1 else self._rounded(queries, self.queries)
        return self._rounded(groups, 1), queries, self._rounded(keys, self.keys)

    def _rounded(self, size: int, least: int) -> int:
        step = max(least, (1 << size.bit_length() - 1) // self.sizes)
        return -(-size // step) * step


# A CPU pays for all padding, and a GPU for little of it.
FINE, COARSE = Grain(4, 32, 32), Grain(16, 256, 2)


@dataclass(frozen=True)
class Block:
    """Groups padded to one size."""

    queries: Indices
    """`[groups, queries]`: places in the pass."""
    keys: Indices
    """`[groups, keys]`: slots of the cache."""
    key_positions: Indices
    visible: NDArray[np.bool_]
    """`[groups, queries, keys]`: whether the key is the query's own or an ancestor's."""


class _Group:
    """Neighbouring chains, and the union of their paths."""

    def __init__(self, first_query: int) -> None:
        self.first_query = first_query
        self.queries = self.keys = 0
        # Each chain, and how much of its path is that of the chain before.
        self.members: list[tuple[Chain, int]] = []

    def add(self, chain: Chain) -> bool:
        """Takes `chain` in, unless attention is cheaper with it apart."""
        shared = _common_length(self.members[-1][0].path, chain.path) if self.members else 0
        queries, keys = self.queries + len(chain.nodes), self.keys + len(chain.path) - shared
        apart = _cost(self.queries, self.keys) + _cost(len(chain.nodes), len(chain.path))
        if _cost(queries, keys) > apart:
            return False
        self.queries, self.keys = queries, keys
        self.members.append((chain, shared))
        return True

    def write(self, block: Block, row: int) -> None:
        columns, query, key = np.zeros(0, np.int64), 0, 0
        for chain, shared in self.members:
            length, count = len(chain.path), len(chain.nodes)
            own = np.arange(key, key + length - shared)
            block.keys[row, own] = chain.path[shared:]
            block.key_positions[row, own] = np.arange(shared, length)
            columns = np.concatenate([columns[:shared], own])
            causal = np.tri(count, length, length - count, dtype=np.bool_)
            block.visible[row, query : query + count][:, columns] = causal
            query, key = query + count, key + len(own)
        block.queries[row, :query] = np.arange(self.first_query, self.first_query + query)
        # Padding repeats real entries: a slot never written, or a row all masked, can give NaN.
        block.queries[row, query:] = self.first_query
        block.visible[row, query:] = block.visible[row, 0]
        block.keys[row, key:] = block.keys[row, 0]


def arrange(chains: list[Chain], grain: Grain) -> tuple[list[Block], Indices]:
    """The blocks of a pass, and where each token's result is in their joined outputs."""
    groups = [_Group(0)]
    for chain in chains:
        while not groups[-1].add(chain):
            groups.append(_Group(groups[-1].first_query + groups[-1].queries))

    alike = defaultdict(list)
    for group in groups:
        size = (group.queries // 4).bit_length(), (group.keys // 256).bit_length()
        alike[size].append(group)

    blocks, written = [], 0
    results = np.empty(sum(group.queries for group in groups), np.int64)
    for members in alike.values():
        most = max(g.queries for g in members), max(g.keys for g in members)
        rows, queries, keys = grain.shape(len(members), *most)
        block = Block(
            np.empty((rows, queries), np.int64),
            np.empty((rows, keys), np.int64),
            np.zeros((rows, keys), np.int64),
            np.zeros((rows, queries, keys), np.bool_),
        )
        for row, group in enumerate(members):
            group.write(block, row)
            places = written + row * queries + np.arange(group.queries)
            results[block.queries[row, : group.queries]] = places
        for array in vars(block).values():
            array[len(members) :] = array[0]
        written += rows * queries
        blocks.append(block)
    return blocks, results


def _cost(queries: int, keys: int) -> int:
    return keys * (_FETCH_COST + queries)


def _common_length(a: Indices, b: Indices) -> int:
    # Two paths that have parted never meet again.
    length = min(len(a), len(b))
    return int(np.count_nonzero(a[:length] == b[:length]))
