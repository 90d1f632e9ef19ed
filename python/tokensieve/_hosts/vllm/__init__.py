"""vLLM's two ways in. Each imports vLLM only when it is used, and checks that the adapter fits."""

import os
from functools import cache

from ..._errors import Error
from ..seams import adapting
from ..settings import apply_settings

_TESTED = "0.34, 0.35 or 0.36"


def load_plugin() -> None:
    """Runs in each of vLLM's processes. It does nothing unless TOKENSIEVE_VLLM is 1."""
    setting = os.environ.get("TOKENSIEVE_VLLM", "").strip().lower()
    if setting in ("", "0", "false"):
        return
    if setting not in ("1", "true"):
        raise Error(f"TOKENSIEVE_VLLM must be 1 or 0, not {setting[:100]!r}")
    # The front end reads constraints but makes no cache, and the engine makes one only on demand.
    apply_settings()
    with adapting("vLLM", _TESTED, "unset TOKENSIEVE_VLLM"):
        _install()


@cache
def _install() -> None:
    from . import backend, front, parser

    front.install()
    backend.install()
    parser.install()
    backend.LOG.info("Structured outputs use tokensieve.")


def load_processor() -> type:
    """The class of the logits processor."""
    # vLLM's front end loads the class to validate requests, and never makes an instance.
    apply_settings()
    with adapting("vLLM", _TESTED, "leave out tokensieve's logits processor"):
        from .processor import LogitsProcessor, check_seams

        check_seams()
    return LogitsProcessor
