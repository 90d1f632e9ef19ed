"""Finding the model's device, and moving small arrays to it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from .internals import placements


def input_device(model: Any) -> torch.device:
    """Where `model` takes its input. Its first weights may be offloaded, and so on no device."""
    device: torch.device = model.device
    if device.type != "meta":
        return device
    places = (each.execution_device for module in model.modules() for each in placements(module))
    return next((torch.device(place) for place in places if place not in (None, "meta")), device)


def send(array: ArrayLike, device: torch.device) -> torch.Tensor:
    """`array` on `device`. On CUDA the copy is queued from pinned memory, so the host goes on."""
    tensor = torch.from_numpy(np.asarray(array))
    if device.type == "cuda":
        # torch reuses a pinned block only once the copy from it is done.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
