"""Linear layers for the few tokens of a decoding step, on the CPU.

Given a handful of rows, MKL's matrix product makes poor use of its threads, so a pass over five
tokens costs far more than a pass over one. As a batch of products with slices of the weights, the
same work divides evenly among the threads, and nothing is copied.
"""

from functools import partial
from typing import Any

import torch

_TILE = 64
_MOST_ROWS = 128


def is_plain_linear(module: Any) -> bool:
    """Whether `module` is a linear layer that is not quantised, adapted or offloaded."""
    is_linear = type(module) is torch.nn.Linear and "forward" not in vars(module)
    return is_linear and type(module.weight) is torch.nn.Parameter


def use_tiles(network: torch.nn.Module) -> None:
    """Makes the linear layers of `network`, which must be a copy, work tile by tile."""
    if torch.backends.mkl.is_available():  # type: ignore[no-untyped-call]
        for module in filter(is_plain_linear, network.modules()):
            if len(module.get_parameter("weight")) % _TILE == 0:
                module.forward = partial(_forward, module)


def _forward(layer: Any, input: torch.Tensor) -> torch.Tensor:
    weight, bias, width = layer.weight, layer.bias, input.shape[-1]
    is_small = 0 < input.numel() <= _MOST_ROWS * width
    if not (is_small and input.is_cpu and input.dtype == torch.float32 and weight.is_contiguous()):
        return torch.nn.functional.linear(input, weight, bias)
    tiles = weight.view(-1, _TILE, width)
    products = torch.bmm(input.reshape(-1, width).expand(tiles.shape[0], -1, -1), tiles.mT)
    output = products.transpose(0, 1).reshape(*input.shape[:-1], -1)
    return output if bias is None else output + bias
