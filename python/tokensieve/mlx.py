"""The logits processor for MLX-LM."""

from ._hosts.mlx import LogitsProcessor

__all__ = ["LogitsProcessor"]
