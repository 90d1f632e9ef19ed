"""A short trial that tells whether a way of running a model gives the model's own logits."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..seq import Seq
from .own_cache import OwnCache

# A right path is within this multiple of the error that rounding was seen to cause.
_MARGIN = 4
# No more than this share of the logits' spread is ever put down to rounding.
_MOST_ROUNDING = 0.25
# The share that is granted to quantised weights, and before a model in half precision is refused.
_COARSE_ROUNDING = 0.15


class Probe:
    """Sequences that fork, trim and grow raggedly, and their logits from plain passes."""

    def __init__(self, own: OwnCache) -> None:
        model = own.network
        embedding = model.get_input_embeddings()
        self.input_width: int = embedding.weight.shape[0]
        rng = np.random.default_rng(0)
        # Special tokens, to which some models give a meaning, lie at either end of a vocabulary.
        draws = rng.integers(self.input_width // 8, max(self.input_width // 2, 1), 16).tolist()
        start = Seq([*draws[:3], *own.decoder_start])
        first, second = start.extend(draws[3:10]), start.extend(draws[10:15])
        at = len(start)
        self.rounds = [
            [first.prefix(at + 2), second.prefix(at + 1)],
            [first.prefix(at + 3), second, second.prefix(at + 3)],
            [first, first.prefix(at + 6), first.prefix(at + 4)],
            [first.prefix(at + 5).extend(draws[15])],
        ]

        own.pace = None
        seqs = [start, *(seq for seqs in self.rounds for seq in seqs)]
        self.logits = logits = own.logits(seqs)
        self._expected = dict(zip(seqs, logits, strict=True))
        self.width: int = logits.shape[1]
        centred = logits.float() - logits.float().median(1, keepdim=True).values
        spread = float(centred.nan_to_num(0, 0, 0).clamp(-1e3, 1e3).std(1).mean())
        # A GPU may multiply float32 in lower precision.
        self._tolerance = spread * (1e-3 if logits.is_cpu else 0.02)
        if _is_quantised(model):
            self._tolerance = spread * _COARSE_ROUNDING
        coarsest = min(model.dtype, logits.dtype, key=lambda dtype: dtype.itemsize)
        if is_half := coarsest.itemsize < 4:
            # Models differ a hundredfold in how far they carry an error, so this one is measured.
            with embedding.register_forward_hook(lambda *call: _jittered(call[2], coarsest)):
                noise = float(_errors(own.logits(seqs), logits, True).max())
            self._tolerance = max(self._tolerance, min(_MARGIN * noise, _MOST_ROUNDING * spread))

        # `start` was read together with what follows it, which must have made no difference.
        lenient = max(self._tolerance, spread * _COARSE_ROUNDING * is_half)
        self.is_causal = _agree(own.logits([start]), logits[:1], lenient, True)

    def check(self, logits: Callable[[list[Seq]], torch.Tensor]) -> None:
        for seqs in self.rounds:
            self.compare(logits(seqs), torch.stack([self._expected[seq] for seq in seqs]), True)

    def compare(self, actual: torch.Tensor, expected: torch.Tensor, centre: bool = False) -> None:
        """With `centre`, a row may be off by a constant, which softmax ignores."""
        if not _agree(actual, expected, self._tolerance, centre):
            raise NotImplementedError("its logits differ from those of a plain pass")


def _agree(actual: torch.Tensor, expected: torch.Tensor, tolerance: float, centre: bool) -> bool:
    if actual.shape != expected.shape:
        return False
    # Half precision rounds large logits coarsely, whatever their spread.
    steps = torch.finfo(expected.dtype).eps * expected.float().nan_to_num(0, 0, 0).abs()
    return bool((_errors(actual, expected, centre) <= tolerance + steps.median(1).values).all())


def _errors(actual: torch.Tensor, expected: torch.Tensor, centre: bool) -> torch.Tensor:
    """The root mean square of each row's differences."""
    gaps = (actual.float() - expected.float()).masked_fill(actual == expected, 0)
    if centre:
        gaps = gaps - gaps.median(1, keepdim=True).values
    return gaps.square().mean(1).sqrt()


def _jittered(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """`values` as if each had been rounded to `dtype` a little differently."""
    noise = torch.rand(values.shape, generator=torch.Generator().manual_seed(0), device="cpu")
    factors = 1 + torch.finfo(dtype).eps * (noise.to(values.device) - 0.5)
    return (values * factors).to(values.dtype)


def _is_quantised(model: Any) -> bool:
    return getattr(model, "is_quantized", False) or any(
        ".quantized." in type(module).__module__ for module in model.modules()
    )
