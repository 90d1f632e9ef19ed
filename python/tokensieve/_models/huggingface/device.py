"""Moving small arrays to the model's device."""

from typing import Any

import torch
from numpy.typing import NDArray


def send(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """`array` on `device`. On CUDA the copy is queued from pinned memory, so the host goes on."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        # torch reuses a pinned block only once the copy from it is done.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
