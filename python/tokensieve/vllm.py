"""The logits processor for vLLM: `--logits-processors tokensieve.vllm:LogitsProcessor`."""

from typing import TYPE_CHECKING

from ._hosts.vllm import load_processor

__all__ = ["LogitsProcessor"]

if TYPE_CHECKING:
    from ._hosts.vllm.processor import LogitsProcessor
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return load_processor()
