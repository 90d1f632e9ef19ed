"""Choosing how to run a model, by trying each faster way against the model's plain forward pass."""

import logging
import textwrap
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..seq import Seq
from .device import input_device, placements, send
from .hooks import Hooks
from .probe import Probe
from .replay import Replay
from .revision import digest
from .snapshot import Snapshot, global_hooks
from .tree import Columns, Tree

_LOG = logging.getLogger("tokensieve")

_DEFAULT_CACHE_BYTES = 4 << 30
_PROBE_CAPACITY = 64
_PLAIN_LAYERS = frozenset({"full_attention", "sliding_attention", "chunked_attention"})
_LOCAL_SPANS = ("attention_chunk_size", "window_size", "keep_window_size")


class Runner:
    """A model's logits after any sequences, by the fastest way that is known to be right.

    The user may change the model at any time, so `follow` comes before each pass.
    """

    def __init__(self, model: Any, cache_bytes: int | None) -> None:
        self._model, self._cache_bytes = model, cache_bytes
        self._default_bytes: dict[torch.device, int] = {}
        self._lock = threading.RLock()
        self._hooks = Hooks()
        self.changes = 0
        """How often the model's answers may have changed."""
        self._may_write, self._has_written = True, False
        """Whether passes set attributes of the user's model, as offloading does."""
        with torch.inference_mode():
            self._choose_paths()
            self._snapshot = Snapshot(model)
            self._sample = self._snapshot.sample()

    @property
    def device(self) -> torch.device:
        return self._snapshot.device

    @property
    def lifts(self) -> bool:
        return self._can_lift and self.tree is not None and self.tree.has_plain_head

    def follow(self, thoroughly: bool) -> None:
        """Catches up with the model. Only `thoroughly` does it read weights, and so wait."""
        with self._lock, torch.inference_mode():
            if not (self._is_tried and self._snapshot.is_current()):
                self._adopt(Snapshot(self._model))
            if thoroughly:
                sample = self._snapshot.sample()
                # What a hook does may depend on anything.
                if self._hooks.altering or not sample.equals(self._sample):
                    self._forget()
                self._sample = sample

    def revision(self) -> str:
        """A digest of all that the model's answers depend on."""
        with self._lock, torch.inference_mode():
            self.follow(True)
            snapshot, evidence = self._snapshot, None
            if snapshot.hooks.keys() - self._hooks.called:
                self._trial_logits()
            is_hooked = self._hooks.altering or any(global_hooks())
            if is_hooked or any(map(_is_patched, self._model.modules())):
                evidence = self._trial_logits()
            return digest(self._model, snapshot, evidence)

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
            while True:
                # A hook that turns out to alter the pass may not suit the way that it was run.
                try:
                    logits = self._logits(seqs, columns)
                    if self._is_tried:
                        break
                except Exception:
                    if self._is_tried:
                        raise
                self._adopt(Snapshot(self._model))
            if self._may_write:
                self._skip_own_writes()
            return logits

    @property
    def _is_tried(self) -> bool:
        """Whether the paths were chosen with all the hooks that are known to alter a pass."""
        return self._hooks.altering == self._tried_hooks

    def _adopt(self, new: Snapshot) -> None:
        old = self._snapshot
        self._hooks.altering &= new.hooks.keys()
        self._hooks.called &= new.hooks.keys()
        if self._is_tried and new.has_structure_of(old):
            for path in filter(None, [self.replay, self.tree]):
                path.bind(self._model, self._hooks)
            # A hook that is gone only looked, but a new one might have altered what is cached.
            is_same = new.has_weights_of(old) and new.hooks.keys() <= old.hooks.keys()
        else:
            self._choose_paths()
            new, is_same = Snapshot(self._model), False
        if not is_same:
            self._forget()
            self._sample = new.sample()
        self._snapshot, self._may_write = new, True

    def _skip_own_writes(self) -> None:
        """Keeps what the passes themselves set from counting as a change, time after time."""
        old, is_habit = self._snapshot, self._has_written
        self._may_write = self._has_written = not old.is_current()
        # A single change during a pass may be another thread's.
        if is_habit and self._has_written:
            new = Snapshot(self._model)
            if new.has_parameters_of(old) and list(new.hooks) == list(old.hooks):
                self._snapshot, self._sample = new, new.sample()

    def _forget(self) -> None:
        self.clear()
        self.changes += 1

    def _choose_paths(self) -> None:
        # If this is cut short, the next call begins it again.
        self._tried_hooks: set[int] | None = None
        self.tree: Tree | None = None
        self._can_lift = self._is_replay_tried = False
        self._longest_shared = 0
        model = self._model
        self.replay = replay = Replay(model, self._hooks)
        self._config = model.config.get_text_config(decoder=True)
        probe = Probe(replay)
        self.width, self.readable = probe.width, probe.readable
        if not probe.is_causal:
            if not self._hooks.altering:
                raise ValueError(
                    f"{type(model).__name__} looks at later tokens, or gives NaN, so it cannot "
                    "write from left to right"
                )
            # Such as a hook that steers the last position.
            replay.positions = replace(replay.positions, stable=0)
        if not replay.opening and _shown("a shared cache", self._try_tree, probe):
            self._can_lift = _shown("mask lifting", self._try_lifting, probe)
            self._size_cache()
        self._tried_hooks = set(self._hooks.altering)

    def _trial_logits(self) -> torch.Tensor:
        return Probe(Replay(self._model, self._hooks)).logits

    def _logits(self, seqs: Sequence[Seq], columns: Columns | None) -> torch.Tensor:
        long = [seq for seq in seqs if not self.is_shared(len(seq))]
        if self.tree is not None and not long:
            self.replay.clear()
            if self.lifts:
                return self.tree.logits(seqs, columns)
            logits = self.tree.logits(seqs)
        else:
            rows = dict(zip(long, self._replayed(long), strict=True))
            if self.tree is not None and (short := [seq for seq in seqs if seq not in rows]):
                rows.update(zip(short, self.tree.logits(short), strict=True))
            logits = torch.stack([rows[seq] for seq in seqs])
        return logits if columns is None or (kept := columns()) is None else logits[:, kept]

    def _replayed(self, seqs: list[Seq]) -> torch.Tensor:
        # Most models never come here, so this trial waits until it is needed.
        if not self._is_replay_tried:
            probe = Probe(self.replay)
            self.replay.keeps_state = any(
                _shown(f"its own cache, {pace}", self._try_replay, probe, singly)
                for singly, pace in ((False, "many tokens a pass"), (True, "one token a pass"))
            )
            self._is_replay_tried = True
            self.replay.clear()
        return self.replay.logits(seqs)

    def _try_replay(self, probe: Probe, singly: bool) -> None:
        self.replay.clear()
        self.replay.keeps_state, self.replay.steps_singly = True, singly
        probe.check(self.replay.logits)

    def _try_tree(self, probe: Probe) -> None:
        if self.replay.positions.stable == 0:
            raise NotImplementedError("a later token changes how it reads the earlier ones")
        # In half precision, the probe alone might miss a layer that leaks between sequences.
        layers = set(getattr(self._config, "layer_types", None) or ())
        if getattr(self._model, "_is_stateful", False) or layers - _PLAIN_LAYERS:
            raise NotImplementedError("it has layers other than plain attention")
        tree = Tree(self._model, self._hooks, _PROBE_CAPACITY)
        probe.check(tree.logits)
        self.tree = tree

    def _try_lifting(self, probe: Probe) -> None:
        assert self.tree is not None
        if not self.tree.has_plain_head or self.tree.head.out_features != self.width:
            raise NotImplementedError("its output layer is not a plain linear one")
        # What the model does to its logits must depend neither on their order nor on their number.
        sample = np.arange(self.width - 1, -1, -max(2, self.width // 1000))
        seqs = probe.rounds[-1]
        whole = self.tree.logits(seqs)
        for ids in (sample, sample[:1]):
            kept = send(ids, whole.device)
            lifted = self.tree.logits(seqs, kept.clone)
            probe.compare(lifted, whole[:, kept])

    def _size_cache(self) -> None:
        assert self.tree is not None
        cache_bytes, device = self._cache_bytes, input_device(self._model)
        if cache_bytes is None and device.type == "cuda":
            # Later on, torch holds what an earlier cache took, so it no longer counts as free.
            free = torch.cuda.mem_get_info(device)[0]
            cache_bytes = self._default_bytes.setdefault(device, free // 2)
        elif cache_bytes is None:
            cache_bytes = _DEFAULT_CACHE_BYTES
        capacity = cache_bytes // self.tree.store.bytes_per_token
        self.tree.clear(capacity)

        # A short probe cannot show what changes far into a sequence.
        limits = [*self.replay.positions.switches, self.replay.positions.stable]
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


def _is_patched(module: torch.nn.Module) -> bool:
    """Whether the `forward` of `module` is other code than its class has."""
    forward = vars(module).get("_old_forward" if placements(module) else "forward")
    return forward is not None and getattr(forward, "__func__", None) is not type(module).forward
