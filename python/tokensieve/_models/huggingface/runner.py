"""Running a model that its user may change at any time."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from ..seq import Seq, as_seqs
from .hooks import HookWatcher
from .internals import global_hooks, is_patched
from .own_cache import OwnCache
from .paths import Paths
from .probe import Probe
from .revision import digest
from .shared_cache import Columns
from .snapshot import Snapshot

_DEFAULT_CACHE_BYTES = 4 << 30
# How much of a cache of the default size a long job may fill with prompts that are over.
_KEPT_SHARE = 1 / 8


class Runner:
    """A model's logits after any sequences. `follow` comes before each pass. Threads take turns."""

    @torch.inference_mode()
    def __init__(self, model: Any, cache_bytes: int | None) -> None:
        self._model, self._lock, self._hooks = model, threading.RLock(), HookWatcher()
        # A GPU is asked once, since torch keeps what a cache took, and that is no longer free.
        self._cache_bytes = cache(_default_bytes) if cache_bytes is None else lambda _: cache_bytes
        self._has_default_size = cache_bytes is None
        self.paths = Paths(model, self._hooks, self._cache_bytes)
        self._snapshot = Snapshot(model)
        self._sample = self._snapshot.sample()
        self.changes = 0
        """How often the model's answers may have changed."""
        self._may_write, self._has_written = True, False
        """Whether passes set attributes of the user's model, as offloading does."""

    @property
    def device(self) -> torch.device:
        return self._snapshot.device

    @property
    def width(self) -> int:
        return self.paths.width

    @property
    def lifts(self) -> bool:
        return self.paths.lifts

    def follow(self, *, weights: bool = False) -> None:
        """Catches up with the model. With `weights` it samples those too, and so waits for them."""
        with self._lock, torch.inference_mode():
            if not (self._are_hooks_tried and self._snapshot.is_current()):
                self._adopt_changes()
            if weights:
                sample = self._snapshot.sample()
                # What a hook does may depend on anything.
                if self._hooks.altering or not sample.equals(self._sample):
                    self._forget()
                self._sample = sample

    def revision(self) -> str:
        """A digest of all that the model's answers depend on."""
        with self._lock, torch.inference_mode():
            self.follow(weights=True)
            # Only a call shows whether a hook alters anything.
            if self._snapshot.hooks.keys() - self._hooks.called:
                self._trial_logits()
            is_hooked = self._hooks.altering or any(global_hooks())
            has_code = is_hooked or any(map(is_patched, self._model.modules()))
            return digest(self._model, self._snapshot, self._trial_logits() if has_code else None)

    def cached(self, seq: Seq) -> int:
        with self._lock:
            shared = self.paths.shared if self.paths.shares(seq) else None
            return shared.slots.cached(seq) if shared else 0

    def trim(self, tokens: int) -> None:
        """Forgets the oldest beyond `tokens`, so that the cache need not grow for new ones."""
        with self._lock:
            if self._has_default_size and (shared := self.paths.shared):
                shared.slots.trim(max(tokens, int(shared.slots.capacity * _KEPT_SHARE)))

    def clear(self) -> None:
        with self._lock:
            for each in self.paths.caches:
                each.clear()

    def logits(self, seqs: Sequence[Seq], columns: Columns | None = None) -> torch.Tensor:
        """The logits after each of `seqs`. Call it in inference mode."""
        with self._lock:
            self.paths.check(seqs := as_seqs(seqs))
            while True:
                # A hook that turns out to alter the pass may not suit the way that it was run.
                try:
                    logits = self.paths.logits(seqs, columns)
                    if self._are_hooks_tried:
                        break
                except Exception:
                    if self._are_hooks_tried:
                        raise
                self._adopt_changes()
            if self._may_write:
                self._skip_own_writes()
            return logits

    @property
    def _are_hooks_tried(self) -> bool:
        """Whether the paths were chosen with all the hooks that are known to alter a pass."""
        return self._hooks.altering == self.paths.tried_hooks

    def _adopt_changes(self) -> None:
        old, new = self._snapshot, Snapshot(self._model)
        self._hooks.altering &= new.hooks.keys()
        self._hooks.called &= new.hooks.keys()
        if self._are_hooks_tried and new.has_structure_of(old):
            for each in self.paths.caches:
                each.bind(self._model, self._hooks)
            # A hook that is gone only looked, but a new one might have altered what is cached.
            if not (new.has_weights_of(old) and new.hooks.keys() <= old.hooks.keys()):
                self._forget()
                self._sample = new.sample()
        else:
            self._forget()
            self.paths = Paths(self._model, self._hooks, self._cache_bytes)
            new = Snapshot(self._model)
            self._sample = new.sample()
        self._snapshot, self._may_write = new, True

    def _skip_own_writes(self) -> None:
        """Keeps what the passes themselves set from counting as a change, time after time."""
        old, wrote_before = self._snapshot, self._has_written
        self._may_write = self._has_written = not old.is_current()
        # A single change during a pass may be another thread's.
        if wrote_before and self._has_written:
            new = Snapshot(self._model)
            if new.has_parameters_of(old) and list(new.hooks) == list(old.hooks):
                self._snapshot, self._sample = new, new.sample()

    def _forget(self) -> None:
        self.clear()
        self.changes += 1

    def _trial_logits(self) -> torch.Tensor:
        return Probe(OwnCache(self._model, self._hooks)).logits


def _default_bytes(device: torch.device) -> int:
    is_cuda = device.type == "cuda"
    return torch.cuda.mem_get_info(device)[0] // 2 if is_cuda else _DEFAULT_CACHE_BYTES
