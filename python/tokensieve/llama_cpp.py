"""The logits processor for llama-cpp-python."""

from ._hosts.llama_cpp import LogitsProcessor

__all__ = ["LogitsProcessor"]
