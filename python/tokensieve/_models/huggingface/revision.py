"""A digest of all that a model's answers depend on."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from .internals import placements
from .snapshot import Snapshot


def digest(model: Any, snapshot: Snapshot, trial_logits: object) -> str:
    """`trial_logits` stand for code that has been attached to the model, which cannot be read."""
    # Quantised layers keep their weights where only the state dict finds them.
    tensors = {**snapshot.tensors, **model.state_dict()}
    for path, module in model.named_modules():
        for placement in placements(module):
            if placement.offload:
                for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
                    if tensor.is_meta and (placement.place_submodules or "." not in name):
                        tensors[f"{path}.{name}".lstrip(".")] = placement.weights_map, name

    result = hashlib.sha256(repr(sorted(snapshot.settings.items())).encode())
    for value in [trial_logits, *map(tensors.get, sorted(tensors))]:
        for data in contents(value):
            result.update(data)
    return result.hexdigest()


def contents(value: Any) -> Iterator[Any]:
    """The bytes of `value`, in pieces."""
    match value:
        case [weights, str(name)] if hasattr(weights, "keys"):
            yield from contents(weights[name])
        case [*parts]:
            for part in parts:
                yield from contents(part)
        case torch.Tensor() if hasattr(value, "__tensor_flatten__"):
            yield from contents([getattr(value, name) for name in value.__tensor_flatten__()[0]])
        case torch.Tensor() if not value.is_meta:
            plain = value.dequantize() if value.is_quantized else value.detach().to_dense()
            yield plain.cpu().contiguous().view(-1).view(torch.uint8).numpy()
        case np.ndarray():
            yield value.tobytes()
        case _:
            yield repr(value).encode()
