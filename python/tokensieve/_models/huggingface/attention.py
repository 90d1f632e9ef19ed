"""Attention over a cache in which sequences share their ancestors' keys and values."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from .device import send
from .layout import COARSE, FINE, Block, arrange
from .slots import Chain

# Up to this many queries, the heads that share keys attend as further queries. That spares copying
# the keys for each head, but copies the mask.
_MOST_FOLDED = 64

# Tensors that models hand to attention although it has no use for them.
_IGNORED = frozenset({"position_ids", "cache_position"})


class KeyValues:
    """For each attention layer, a row of keys and values for each slot. It grows on demand."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._layers: list[torch.Tensor] = []

    @property
    def bytes_per_token(self) -> int:
        return sum(layer[0].nbytes for layer in self._layers)

    @property
    def nbytes(self) -> int:
        return sum(layer.nbytes for layer in self._layers)

    def write(
        self, layer: int, slots: torch.Tensor, rows: torch.Tensor, extent: int
    ) -> torch.Tensor:
        """Stores `rows` in `slots`, which are below `extent`, and returns all of the layer's."""
        if layer == len(self._layers):
            self._layers.append(rows[:0])
        if len(held := self._layers[layer]) < extent:
            grown = held.new_empty(min(2 * extent, self._capacity), held.shape[1])
            grown[: len(held)] = held
            self._layers[layer] = grown
        return self._layers[layer].index_copy_(0, slots, rows)


class Attention:
    """The attention of one forward pass. The model's layers call it in turn."""

    def __init__(self, chains: list[Chain], store: KeyValues, extent: int, device: torch.device):
        self._store, self._extent = store, extent
        self.layers = 0
        self.has_window = False
        slots = np.concatenate([chain.path[-len(chain.nodes) :] for chain in chains])
        self._slots = send(slots, device)
        positions = [len(node) - 1 for chain in chains for node in chain.nodes]
        self.positions = send(positions, device)

        blocks, results = arrange(chains, FINE if device.type == "cpu" else COARSE)
        self._blocks = [_DeviceBlock(block, self.positions) for block in blocks]
        is_in_order = len(blocks) == 1 and blocks[0].queries.size == len(results)
        self._results = None if is_in_order else send(results, device)

    def __call__(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        attention_mask: object = None,
        *,
        scaling: float | None = None,
        sliding_window: int | None = None,
        softcap: float | None = None,
        s_aux: torch.Tensor | None = None,
        **others: Any,
    ) -> torch.Tensor:
        """Takes `[1, heads, tokens, width]`, and gives `[1, tokens, heads, width]`."""
        extras = {name for name, other in others.items() if isinstance(other, torch.Tensor)}
        if attention_mask is not None or extras - _IGNORED or len(query) != 1:
            raise NotImplementedError("its attention takes more than queries, keys and values")
        self.has_window |= bool(sliding_window)

        heads, width = key.shape[1], key.shape[3]
        rows = torch.cat([key[0].transpose(0, 1), value[0].transpose(0, 1)], 2).flatten(1)
        held = self._store.write(self.layers, self._slots, rows, self._extent)
        self.layers += 1

        query, outputs = query[0].transpose(0, 1), []
        for block in self._blocks:
            own = query if self._results is None else query.index_select(0, block.queries)
            pairs = held.index_select(0, block.keys).view(*block.key_shape, heads, -1)
            keys, values = pairs.transpose(1, 2).tensor_split([width], 3)
            outputs.append(block.attend(own, keys, values, scaling, sliding_window, softcap, s_aux))
        if self._results is None:
            return outputs[0][None]
        return torch.cat(outputs).index_select(0, self._results)[None]


class _DeviceBlock:
    """A block's indices on the model's device, and its masks, which the layers share."""

    def __init__(self, block: Block, positions: torch.Tensor) -> None:
        device = positions.device
        self.queries = send(block.queries.ravel(), device)
        self.keys = send(block.keys.ravel(), device)
        self.key_shape = block.keys.shape
        self._positions = positions
        self._key_positions = send(block.key_positions, device)
        self._visible = send(block.visible, device)
        self._sees_all = bool(block.visible.all())
        self._masks: dict[tuple[int | None, int, torch.dtype], torch.Tensor] = {}

    def attend(
        self,
        query: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        scale: float | None,
        window: int | None,
        cap: float | None,
        sinks: torch.Tensor | None,
    ) -> torch.Tensor:
        """Takes and gives `[groups * queries, heads, width]`."""
        groups, count, _ = self._visible.shape
        heads, key_heads = query.shape[1], keys.shape[1]
        is_plain = cap is None and sinks is None
        fold = heads // key_heads if is_plain and count <= _MOST_FOLDED else 1
        if (copies := heads // (key_heads * fold)) > 1:
            keys, values = keys.repeat_interleave(copies, 1), values.repeat_interleave(copies, 1)

        query = query.reshape(groups, count, heads // fold, fold, -1).transpose(1, 2).flatten(2, 3)
        mask = self._mask(window, fold, query.dtype)
        if is_plain:
            output = scaled_dot_product_attention(query, keys, values, mask, scale=scale)
        else:
            output = _attend_by_hand(query, keys, values, mask, scale, cap, sinks)
        output = output.reshape(groups, heads // fold, count, fold, -1)
        return output.transpose(1, 2).reshape(groups * count, heads, -1)

    def _mask(self, window: int | None, fold: int, dtype: torch.dtype) -> torch.Tensor | None:
        if window and window >= self.key_shape[1]:
            window = None
        if self._sees_all and not window:
            return None
        if (window, fold, dtype) not in self._masks:
            visible = self._visible
            if window:
                positions = self._positions[self.queries].view(len(visible), -1, 1)
                visible = visible & (self._key_positions[:, None] > positions - window)
            mask = torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
            self._masks[window, fold, dtype] = mask.repeat_interleave(fold, 1)[:, None]
        return self._masks[window, fold, dtype]


def _attend_by_hand(
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor | None,
    scale: float | None,
    cap: float | None,
    sinks: torch.Tensor | None,
) -> torch.Tensor:
    """Attention with capped scores or a sink for each head, which torch's kernel lacks."""
    scores = query @ keys.mT * (query.shape[3] ** -0.5 if scale is None else scale)
    if cap is not None:
        scores = torch.tanh(scores / cap) * cap
    if mask is not None:
        scores = scores + mask
    if sinks is not None:
        scores = torch.cat([scores, sinks.view(1, -1, 1, 1).expand(*scores.shape[:3], 1)], 3)
    weights = scores.softmax(3, dtype=torch.float32)[..., : keys.shape[2]]
    return weights.to(values.dtype) @ values
