"""The logits processor for vLLM: `--logits-processors tokensieve.vllm:LogitsProcessor`."""

from typing import TYPE_CHECKING

from ._serving.plugins import check_vllm_version
from ._serving.settings import apply_settings

__all__ = ["LogitsProcessor"]

if TYPE_CHECKING:
    from ._serving.vllm_processor import LogitsProcessor
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        check_vllm_version("leave out tokensieve's logits processor")
        # vLLM's front end loads the class to validate requests, and never makes an instance.
        apply_settings()
        from ._serving.vllm_processor import LogitsProcessor

        return LogitsProcessor
