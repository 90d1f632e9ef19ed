"""A short trial that tells whether a way of running a model gives the model's own logits."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..seq import Seq
from .replay import Replay


class Probe:
    """Sequences that fork, trim and grow raggedly, and their logits from plain passes."""

    def __init__(self, replay: Replay, model: Any) -> None:
        size = model.get_input_embeddings().weight.shape[0]
        rng = np.random.default_rng(0)
        # Special tokens, to which some models give a meaning, lie at either end of a vocabulary.
        draws = rng.integers(size // 8, max(size // 2, 1), 16).tolist()
        start = Seq([*draws[:3], *replay.opening])
        first, second = start.extend(draws[3:10]), start.extend(draws[10:15])
        at = len(start)
        self.rounds = [
            [first.prefix(at + 2), second.prefix(at + 1)],
            [first.prefix(at + 3), second, second.prefix(at + 3)],
            [first, first.prefix(at + 6)],
        ]

        replay.keeps_state = False
        seqs = [start, *(seq for seqs in self.rounds for seq in seqs)]
        logits = replay.logits(seqs)
        self._expected = dict(zip(seqs, logits, strict=True))
        self.width: int = logits.shape[1]
        spread = logits.float().nan_to_num(0, 0, 0).clamp(-1e3, 1e3).std(1).mean()
        self._tolerance = float(spread) * _rounding(model, logits)

        # `start` was read together with what follows it, which must have made no difference.
        if not self._agree(replay.logits([start]), logits[:1]):
            raise ValueError(
                f"{type(model).__name__} looks at later tokens, or gives NaN, so it cannot write "
                "from left to right"
            )

    def check(self, logits: Callable[[list[Seq]], torch.Tensor]) -> None:
        for seqs in self.rounds:
            self.compare(logits(seqs), torch.stack([self._expected[seq] for seq in seqs]))

    def compare(self, actual: torch.Tensor, expected: torch.Tensor) -> None:
        if not self._agree(actual, expected):
            raise NotImplementedError("its logits differ from those of a plain pass")

    def _agree(self, actual: torch.Tensor, expected: torch.Tensor) -> bool:
        if actual.shape != expected.shape:
            return False
        # Half precision rounds large logits coarsely, whatever their spread.
        rounding = 2 * torch.finfo(expected.dtype).eps * expected.float().nan_to_num(0, 0, 0).abs()
        errors = (actual.float() - expected.float()).abs() - rounding
        errors = errors.masked_fill(actual == expected, 0).clamp(min=0)
        return bool((errors.square().mean(1).sqrt() <= self._tolerance).all())


def _rounding(model: Any, logits: torch.Tensor) -> float:
    """How far two right ways of computing `logits` may differ, as a share of their spread."""
    is_quantised = getattr(model, "is_quantized", False) or any(
        ".quantized." in type(module).__module__ for module in model.modules()
    )
    if is_quantised or min(model.dtype.itemsize, logits.dtype.itemsize) < 4:
        return 0.15
    # A GPU may multiply float32 in lower precision.
    return 1e-3 if logits.is_cpu else 0.02
