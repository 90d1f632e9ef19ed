"""The logits processor for vLLM: `--logits-processors tokensieve.vllm:LogitsProcessor`."""

from typing import TYPE_CHECKING

from ._hosts.plugins import VLLM_SERIES
from ._hosts.seams import adapting
from ._hosts.settings import apply_settings

__all__ = ["LogitsProcessor"]

if TYPE_CHECKING:
    from ._hosts.vllm_processor import LogitsProcessor
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # vLLM's front end loads the class to validate requests, and never makes an instance.
        apply_settings()
        with adapting("vLLM", VLLM_SERIES, "leave out tokensieve's logits processor"):
            from ._hosts.vllm_processor import LogitsProcessor, check_seams

            check_seams()
        return LogitsProcessor
