"""Choosing how to run a model, by trying each faster way against the model's plain forward pass."""

import logging
import textwrap
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ..seq import Seq
from .device import send
from .probe import Probe
from .replay import Replay
from .tiles import is_plain_linear
from .tree import Columns, Tree

_LOG = logging.getLogger("tokensieve")

_DEFAULT_CACHE_BYTES = 4 << 30
_PROBE_CAPACITY = 64
_PLAIN_LAYERS = frozenset({"full_attention", "sliding_attention", "chunked_attention"})
_LOCAL_SPANS = ("attention_chunk_size", "window_size", "keep_window_size")


class Runner:
    """A model's logits after any sequences, by the fastest way that is known to be right."""

    def __init__(self, model: Any, cache_bytes: int | None) -> None:
        self._config = model.config.get_text_config(decoder=True)
        self._lock = threading.Lock()
        self.replay = Replay(model, _rescaled_past(self._config))
        self.tree: Tree | None = None
        self.lifts = False
        self._longest_shared = 0
        with torch.inference_mode():
            probe = Probe(self.replay, model)
            self.width = probe.width
            if not self.replay.opening and _shown("a shared cache", self._try_tree, model, probe):
                self.lifts = _shown("mask lifting", self._try_lifting, probe)
                self._size_cache(cache_bytes, model.device)
        self._probe: Probe | None = probe

    def is_shared(self, length: int) -> bool:
        """Whether sequences of `length` tokens use the shared cache."""
        return length <= self._longest_shared

    def holds(self, seq: Seq) -> bool:
        return self.tree is not None and seq in self.tree.slots

    def cached(self, seq: Seq) -> int:
        with self._lock:
            return self.tree.slots.cached(seq) if self.tree and self.is_shared(len(seq)) else 0

    def clear(self) -> None:
        with self._lock:
            self.replay.clear()
            if self.tree is not None:
                self.tree.clear()

    def logits(self, seqs: Sequence[Seq], columns: Columns | None = None) -> torch.Tensor:
        """The logits after each of `seqs`. Call it in inference mode."""
        with self._lock:
            long = [seq for seq in seqs if not self.is_shared(len(seq))]
            if self.tree is not None and not long:
                self.replay.clear()
                return self.tree.logits(seqs, columns)

            rows = dict(zip(long, self._replayed(long), strict=True))
            if self.tree is not None and (short := [seq for seq in seqs if seq not in rows]):
                rows.update(zip(short, self.tree.logits(short), strict=True))
            logits = torch.stack([rows[seq] for seq in seqs])
            return logits if columns is None or (kept := columns()) is None else logits[:, kept]

    def _replayed(self, seqs: list[Seq]) -> torch.Tensor:
        # Most models never come here, so this trial waits until it is needed.
        if self._probe is not None:
            self.replay.keeps_state = any(
                _shown(f"its own cache, {pace}", self._try_replay, self._probe, singly)
                for singly, pace in ((False, "many tokens a pass"), (True, "one token a pass"))
            )
            self._probe = None
            self.replay.clear()
        return self.replay.logits(seqs)

    def _try_replay(self, probe: Probe, singly: bool) -> None:
        self.replay.clear()
        self.replay.keeps_state, self.replay.steps_singly = True, singly
        probe.check(self.replay.logits)

    def _try_tree(self, model: Any, probe: Probe) -> None:
        # In half precision, the probe alone might miss a layer that leaks between sequences.
        layers = set(getattr(self._config, "layer_types", None) or ())
        if getattr(model, "_is_stateful", False) or layers - _PLAIN_LAYERS:
            raise NotImplementedError("it has layers other than plain attention")
        tree = Tree(model, _PROBE_CAPACITY)
        probe.check(tree.logits)
        self.tree = tree

    def _try_lifting(self, probe: Probe) -> None:
        assert self.tree is not None
        head = self.tree.head
        if not is_plain_linear(head) or head._forward_hooks or head.out_features != self.width:
            raise NotImplementedError("its output layer is not a plain linear one")
        # What the model does to its logits must depend neither on their order nor on their number.
        sample = np.arange(self.width - 1, -1, -max(2, self.width // 1000))
        seqs = probe.rounds[-1]
        whole = self.tree.logits(seqs)
        for ids in (sample, sample[:1]):
            kept = send(ids, whole.device)
            lifted = self.tree.logits(seqs, kept.clone)
            probe.compare(lifted, whole[:, kept])

    def _size_cache(self, cache_bytes: int | None, device: torch.device) -> None:
        assert self.tree is not None
        if cache_bytes is None:
            is_cuda = device.type == "cuda"
            cache_bytes = (
                torch.cuda.mem_get_info(device)[0] // 2 if is_cuda else _DEFAULT_CACHE_BYTES
            )
        capacity = cache_bytes // self.tree.store.bytes_per_token
        self.tree.clear(capacity)

        # A short probe cannot show what changes far into a sequence.
        limits = [_rescaled_past(self._config)]
        limits += [getattr(self._config, name, None) for name in _LOCAL_SPANS]
        if not self.tree.has_window:
            limits.append(getattr(self._config, "sliding_window", None))
        if getattr(self._config, "attn_temperature_tuning", False):
            limits.append(self._config.floor_scale - 1)
        self._longest_shared = min([capacity, *filter(None, limits)])


def _shown(feature: str, trial: Callable[..., None], *arguments: Any) -> bool:
    """Whether `trial` passes. A model that was not written for it can fail in any way."""
    try:
        trial(*arguments)
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception as error:
        _LOG.info("running without %s: %s", feature, textwrap.shorten(str(error), 300))
        return False
    return True


def _rescaled_past(config: Any) -> int | None:
    """The length past which the rotary encoding of every position changes, as Phi-3's does."""
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    if rope.get("rope_type", rope.get("type")) != "longrope":
        return None
    name = "original_max_position_embeddings"
    return int(rope.get(name) or getattr(config, name, config.max_position_embeddings))
