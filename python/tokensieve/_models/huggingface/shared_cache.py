"""Running a model over a trie of sequences: each token is computed once, whoever shares it."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import transformers

from ..seq import Seq
from .attention import Attention, KeyValues
from .copies import shallow_copy
from .device import input_device, send
from .hooks import HookWatcher
from .internals import POST_HOOKS
from .slots import Chain, Slots
from .tiles import is_plain_linear, use_tiles

Columns = Callable[[], torch.Tensor | None]
"""Gives the ids whose logits are wanted, or None for all. It is called as late as possible."""

# Bounds the memory that activations and attention masks take.
_MOST_TOKENS = 4096

_IMPLEMENTATION = "tokensieve"


@dataclass
class Lifting:
    """`Columns` that are told what the other ids' logits would be computed from."""

    columns: Columns
    head: Any = None
    states: dict[Seq, torch.Tensor] = field(default_factory=dict)
    """The input of the output layer `head`, after each sequence."""

    def __call__(self) -> torch.Tensor | None:
        return self.columns()


@dataclass(frozen=True)
class _Pass:
    attention: Attention
    seqs: list[Seq]
    wanted: torch.Tensor
    """The places of `seqs` among the tokens."""
    columns: Columns | None


_CURRENT: ContextVar[_Pass] = ContextVar("tokensieve_pass")


def _attend(module: object, *tensors: Any, **options: Any) -> tuple[torch.Tensor, None]:
    return _CURRENT.get().attention(*tensors, **options), None


def _project(head: Any, whole: Callable[[torch.Tensor], Any], hidden: torch.Tensor) -> Any:
    """The output layer, for the wanted tokens and ids. The model itself scales or caps the rest."""
    if (current := _CURRENT.get(None)) is None:
        # The rest of a lifted step's logits are wanted after all.
        return whole(hidden)
    hidden = hidden.index_select(1, current.wanted)
    if current.columns is None or (columns := current.columns()) is None:
        return whole(hidden)
    if isinstance(lifting := current.columns, Lifting):
        lifting.head = head
        lifting.states.update(zip(current.seqs, hidden[0], strict=True))
    bias = None if head.bias is None else head.bias.index_select(0, columns)
    return torch.nn.functional.linear(hidden, head.weight.index_select(0, columns), bias)


transformers.AttentionInterface.register(_IMPLEMENTATION, _attend)


class SharedCache:
    """A model whose attention reads a cache of `capacity` tokens that is shared by ancestry."""

    def __init__(self, model: Any, hooks: HookWatcher, capacity: int) -> None:
        self.bind(model, hooks)
        self.has_window = False
        """Whether a layer has asked for a sliding window."""
        self.clear(capacity)

    def bind(self, model: Any, hooks: HookWatcher) -> None:
        """Takes up the attributes and hooks that `model` has now."""
        self._network = shallow_copy(model, hooks, _IMPLEMENTATION)
        self.head = head = self._network.get_output_embeddings()
        self.has_plain_head = is_plain_linear(head) and not vars(head)[POST_HOOKS]
        use_tiles(self._network)
        head.forward = partial(_project, head, head.forward)

    def clear(self, capacity: int | None = None) -> None:
        self.slots: Slots = Slots(self.slots.capacity if capacity is None else capacity)
        self.store = KeyValues(self.slots.capacity)

    def logits(self, seqs: Sequence[Seq], columns: Columns | None = None) -> torch.Tensor:
        """The logits after each of `seqs`, none of which is empty or longer than the capacity."""
        try:
            return self._logits(seqs, columns)
        except BaseException:
            # Slots are handed out before they are written.
            self.clear()
            raise

    def _logits(self, seqs: Sequence[Seq], columns: Columns | None) -> torch.Tensor:
        wanted = dict.fromkeys(seqs)
        while (chains := self.slots.plan(wanted, _MOST_TOKENS)) is None:
            if len(wanted) > 1:
                halves = seqs[: len(seqs) // 2], seqs[len(seqs) // 2 :]
                return torch.cat([self._logits(half, columns) for half in halves])
            self._logits([seqs[0].prefix(self.slots.cached(seqs[0]) + _MOST_TOKENS)], columns)

        device = input_device(self._network)
        logits = self._run(chains, list(wanted), columns, device)
        if len(wanted) == len(seqs):
            return logits
        rows = {seq: row for row, seq in enumerate(wanted)}
        return logits[send([rows[seq] for seq in seqs], device)]

    def _run(
        self, chains: list[Chain], wanted: list[Seq], columns: Columns | None, device: torch.device
    ) -> torch.Tensor:
        nodes = [node for chain in chains for node in chain.nodes]
        places = {node: place for place, node in enumerate(nodes)}
        tokens = send([[node._token for node in nodes]], device)
        attention = Attention(chains, self.store, self.slots.extent, device)
        current = _Pass(attention, wanted, send([places[seq] for seq in wanted], device), columns)

        before = _CURRENT.set(current)
        try:
            output = self._network(
                input_ids=tokens,
                position_ids=attention.positions[None],
                use_cache=False,
                return_dict=True,
            )
        finally:
            _CURRENT.reset(before)
        logits: torch.Tensor = output.logits[0]
        if not attention.layers or len(logits) != len(wanted):
            raise NotImplementedError("it has attention or an output layer of its own")
        self.has_window |= attention.has_window
        return logits
