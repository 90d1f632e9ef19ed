"""Masking and sampling on the model's device, by the rules of `Sampling`."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from ..._masking import apply_mask
from ..driver import Masks
from ..sampling import NO_TOKEN, Sampling
from ..seq import Seq
from .device import send
from .ledger import Ledger, probabilities
from .runner import Runner
from .shared_cache import Lifting

# Rows of the output layer are copied before use, which pays up to this share of them.
_LIFTED_SHARE = 1 / 8
# The odds need all logits later, so lifting saves no arithmetic, and that bounds a larger pass.
_LIFTED_ROWS = 8


def draw(
    runner: Runner,
    device: torch.device,
    ledger: Ledger,
    seqs: Sequence[Seq],
    masks: Masks,
    sampling: Sampling,
    uniforms: Sequence[float],
    lift: bool,
) -> torch.Tensor:
    """An allowed token to follow each of `seqs`. Nothing here waits for the device."""
    paths = runner.paths
    lift = lift and len(seqs) <= _LIFTED_ROWS and paths.lifts and paths.lifts_draws
    lift = lift and all(map(paths.shares, seqs))

    @cache
    def narrowed() -> tuple[torch.Tensor | None, NDArray[np.int32], NDArray[np.int32]]:
        whole = masks()
        ids, mask = _narrow(whole, runner.width) if lift else (None, whole)
        return None if ids is None else send(ids, device), mask, whole

    logits = runner.logits(seqs, lifting := Lifting(lambda: narrowed()[0]))
    ids, mask, whole = narrowed()
    if ids is not None and runner.paths is not paths:
        # A hook has turned out to alter the pass.
        return draw(runner, device, ledger, seqs, whole.copy, sampling, uniforms, lift=False)
    free = probabilities(logits) if ids is None else None
    apply_mask(logits, send(mask, device))
    best, columns = logits.max(1)
    if sampling.temperature > 0:
        columns = _sample(logits, best, sampling, uniforms)
    tokens = torch.where(best.isfinite(), columns if ids is None else ids[columns], NO_TOKEN)
    if free is not None:
        ledger.note(free, logits, tokens)
    else:
        states = torch.stack([lifting.states[seq] for seq in seqs])
        ledger.note_lifted(lifting.head, states, whole, tokens)
    return tokens


def lifted(runner: Runner, seqs: Sequence[Seq], tokens: NDArray[np.intp]) -> NDArray[np.float32]:
    """The logits after each of `seqs`. If `tokens` are few, the others' are minus infinity."""
    if not runner.lifts or len(tokens) > runner.width * _LIFTED_SHARE:
        return runner.logits(seqs).float().cpu().numpy()
    rows = np.full((len(seqs), runner.width), -np.inf, np.float32)
    rows[:, tokens] = runner.logits(seqs, lambda: send(tokens, runner.device)).float().cpu().numpy()
    return rows


def _narrow(
    mask: NDArray[np.int32], width: int
) -> tuple[NDArray[np.int64] | None, NDArray[np.int32]]:
    """The ids that any row allows and the mask over just those, if they are few."""
    union = np.bitwise_or.reduce(mask, 0).view(np.uint8)
    allowed = np.unpackbits(union, bitorder="little").view(np.bool_)
    if not 0 < np.count_nonzero(allowed) <= width * _LIFTED_SHARE:
        return None, mask
    ids = np.flatnonzero(allowed)
    bits = np.zeros((len(mask), -(-len(ids) // 32) * 32), np.uint8)
    bits[:, : len(ids)] = (mask[:, ids >> 5] >> (ids & 31)) & 1
    return ids, np.packbits(bits, 1, bitorder="little").view(np.int32)


def _sample(
    logits: torch.Tensor, best: torch.Tensor, sampling: Sampling, uniforms: Sequence[float]
) -> torch.Tensor:
    # Apple's GPUs have no doubles.
    points = np.array(uniforms, np.float32 if logits.is_mps else np.float64)
    uniform = send(points[:, None], logits.device)
    temperature = max(sampling.temperature, torch.finfo(uniform.dtype).tiny)
    weights = ((logits.to(uniform.dtype) - best[:, None]) / temperature).exp()
    last = weights.shape[1] - 1
    if sampling.top_k is not None and sampling.top_k <= last:
        weights *= weights >= weights.topk(sampling.top_k).values[:, -1:]
    if sampling.top_p is not None and sampling.top_p < 1:
        ranked = weights.sort(descending=True).values
        sums = ranked.cumsum(1)
        cut = (sums < sampling.top_p * sums[:, -1:]).sum(1, keepdim=True)
        weights *= weights >= ranked.gather(1, cut.clamp(max=last))
    # A parallel sum can round so that it rises at a banned token, which must still not be drawn.
    sums = weights.cumsum(1) * (weights > 0)
    point = uniform.clamp(max=1 - torch.finfo(uniform.dtype).eps) * sums.amax(1, keepdim=True)
    return (sums > point).byte().argmax(1)
