"""Linear layers for the few tokens of a decoding step, on the CPU.

Given a handful of rows, MKL's matrix product makes poor use of its threads, so a pass over five
tokens costs far more than a pass over one. As a batch of products with slices of the weights, the
same work divides evenly among the threads, and nothing is copied. From five rows on, oneDNN is
faster still at a convolution in which the weights are the image and the rows are the filters.
"""

from functools import partial
from typing import Any

import torch

_TILE = 64
_MOST_ROWS = 128
_CONVOLVED_ROWS = range(5, 33)
_FEWEST_COSTS = (1.0, 1.4, 1.65, 1.85)


def cpu_cost(tokens: int) -> float:
    """About how long a pass over `tokens` takes on a CPU, if a pass over one takes 1.

    Reading the weights is most of the first token's time. Filters are taken eight at a time.
    """
    if tokens <= len(_FEWEST_COSTS):
        return _FEWEST_COSTS[tokens - 1]
    return 0.95 + 0.01 * tokens + 0.88 * -(-tokens // 8)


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


def _can_convolve() -> bool:
    """Autocast, which shows in the type of a product, would not apply to oneDNN's convolution."""
    empty, has_onednn = torch.empty(0, 0, device="cpu"), torch.backends.mkldnn.is_available
    return (empty @ empty).dtype == torch.float32 and has_onednn()  # type: ignore[no-untyped-call]


def _forward(layer: Any, input: torch.Tensor) -> torch.Tensor:
    weight, bias, width = layer.weight, layer.bias, input.shape[-1]
    is_small = 0 < input.numel() <= _MOST_ROWS * width
    if not (is_small and input.is_cpu and input.dtype == torch.float32 and weight.is_contiguous()):
        return torch.nn.functional.linear(input, weight, bias)
    rows = input.reshape(-1, width)
    if len(rows) in _CONVOLVED_ROWS and _can_convolve():
        image, filters = weight.view(1, -1, 1, width).permute(0, 3, 1, 2), rows[:, :, None, None]
        products = torch.mkldnn_convolution(image, filters, None, (0, 0), (1, 1), (1, 1), 1)
        output = products[0].contiguous().view(*input.shape[:-1], -1)
    else:
        tiles = weight.view(-1, _TILE, width)
        products = torch.bmm(rows.expand(tiles.shape[0], -1, -1), tiles.mT)
        output = products.transpose(0, 1).reshape(*input.shape[:-1], -1)
    return output if bias is None else output + bias
