"""The odds of draws, worked out on the model's device and left there until they are needed.

A lifted step has no logits for the tokens that its masks removed. It leaves the output layer's
input here instead, and one product serves many such steps, so the layer's weights are read once.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import linear

from ..._masking import apply_mask
from ..._vocabulary import Vocabulary
from ..odds import Draw, kind_rows
from .device import send

# Bounds the memory that a product takes, and the wait for it.
_MOST_LIFTED = 32
_MOST_WAITING = 4096

Figures = list[list[float]]
"""For each draw of a step, a list that `settle` fills."""


def probabilities(logits: torch.Tensor) -> torch.Tensor:
    return logits.softmax(1, dtype=torch.float32)


class Ledger:
    """Nothing here but `settle` waits for the device. Use it in inference mode."""

    def __init__(self, vocab: Vocabulary) -> None:
        self._vocab = vocab
        self._kinds: torch.Tensor | None = None
        self._latest: Figures = []
        self._waiting: Figures = []
        self._measured: list[torch.Tensor] = []
        self._unmeasured: Figures = []
        self._lifted: list[tuple[torch.Tensor, torch.Tensor, NDArray[np.int32]]] = []
        self._head: Any = None

    def note(self, free: torch.Tensor, masked: torch.Tensor, tokens: torch.Tensor) -> None:
        """A step's `probabilities`, its logits after the masks, and what it drew."""
        self._latest = [[] for _ in range(len(tokens))]
        self._measure(self._latest, free, masked, tokens)

    def note_lifted(
        self, head: Any, states: torch.Tensor, mask: NDArray[np.int32], tokens: torch.Tensor
    ) -> None:
        """A step whose logits are what the linear layer `head` makes of `states`."""
        if head is not self._head or len(self._unmeasured) >= _MOST_LIFTED:
            self._project()
        self._head, self._latest = head, [[] for _ in range(len(tokens))]
        self._unmeasured += self._latest
        self._lifted.append((states, tokens, mask))

    def draws(self, tokens: list[int]) -> list[Draw]:
        """Those of the latest step, whose tokens have come back from the device."""
        if len(self._waiting) > _MOST_WAITING:
            self.settle()
        return list(map(Draw, tokens, self._latest))

    def settle(self) -> None:
        self._project()
        if self._measured:
            rows = torch.cat(self._measured).nan_to_num(0).tolist()
            for figures, row in zip(self._waiting, rows, strict=True):
                figures += row
            self._waiting, self._measured = [], []

    def _project(self) -> None:
        if self._lifted:
            states, tokens, masks = zip(*self._lifted, strict=True)
            masked = self._head.forward(torch.cat(states).to(self._head.weight))
            free = probabilities(masked)
            apply_mask(masked, send(np.concatenate(masks), free.device))
            self._measure(self._unmeasured, free, masked, torch.cat(tokens).to(free.device))
            self._unmeasured, self._lifted = [], []

    def _measure(
        self, places: Figures, free: torch.Tensor, masked: torch.Tensor, tokens: torch.Tensor
    ) -> None:
        """What `odds.measured` does with NumPy."""
        if self._kinds is None or self._kinds.device != free.device:
            self._kinds = send(kind_rows(self._vocab), free.device)
        chosen, figures = tokens.clamp(min=0)[:, None], []
        for probs in (free, probabilities(masked)):
            figures += [probs.gather(1, chosen), linear(probs, self._kinds)]
        lost = torch.where(masked.isneginf(), free, 0)
        figures += [lost.sum(1, keepdim=True), lost.max(1, keepdim=True).indices]
        self._measured.append(torch.cat(figures, 1))
        self._waiting += places
