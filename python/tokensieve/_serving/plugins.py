"""The entry points that vLLM and SGLang call in each of their processes, once we are installed."""

import os
from typing import Any

from .._errors import Error

_VLLM_SERIES = "0.35"


def load_into_vllm() -> None:
    """Does nothing, and imports nothing, unless TOKENSIEVE_VLLM is 1."""
    setting = os.environ.get("TOKENSIEVE_VLLM", "").strip().lower()
    if setting in ("", "0", "false"):
        return
    if setting not in ("1", "true"):
        raise Error(f"TOKENSIEVE_VLLM must be 1 or 0, not {setting[:100]!r}")
    check_vllm_version("unset TOKENSIEVE_VLLM")
    from .vllm_backend import install

    install()


def check_vllm_version(way_out: str) -> None:
    """Refuses a vLLM whose interfaces may differ from those that the adapters were written for."""
    from vllm import __version__

    if not __version__.startswith(f"{_VLLM_SERIES}."):
        raise Error(
            f"tokensieve supports vLLM {_VLLM_SERIES}.x, but this is {__version__}: "
            f"install 'vllm=={_VLLM_SERIES}.*', or {way_out}"
        )


def load_into_sglang() -> None:
    """Adds `--grammar-backend tokensieve` to the choices."""
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    register_grammar_backend("tokensieve", _sglang_backend)
    add_grammar_backend_choices(["tokensieve"])


def _sglang_backend(_server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Any) -> Any:
    from .sglang_backend import create

    return create(tokenizer, vocab_size, eos_token_ids or ())
