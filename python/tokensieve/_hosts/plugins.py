"""The entry points that vLLM and SGLang call in each of their processes, once we are installed."""

import os
from collections.abc import Callable
from typing import Any

from .._errors import Error
from .seams import adapting

VLLM_SERIES = "0.35 or 0.36"


def load_into_vllm() -> None:
    """Does nothing, and imports nothing, unless TOKENSIEVE_VLLM is 1."""
    setting = os.environ.get("TOKENSIEVE_VLLM", "").strip().lower()
    if setting in ("", "0", "false"):
        return
    if setting not in ("1", "true"):
        raise Error(f"TOKENSIEVE_VLLM must be 1 or 0, not {setting[:100]!r}")
    with adapting("vLLM", VLLM_SERIES, "unset TOKENSIEVE_VLLM"):
        from .vllm_backend import install

        install()


def load_into_sglang() -> None:
    """Adds `--grammar-backend tokensieve` to the choices."""
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.plugins.hook_registry import HookRegistry, HookType
    from sglang.srt.server_args import add_grammar_backend_choices

    register_grammar_backend("tokensieve", _sglang_backend)
    add_grammar_backend_choices(["tokensieve"])
    parser = "sglang.srt.function_call.function_call_parser.FunctionCallParser"
    HookRegistry.register(f"{parser}.get_structure_constraint", _with_auto_tags, HookType.AROUND)


def _with_auto_tags(original: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """SGLang gives a model's own tag for `tool_choice="auto"` only to XGrammar."""
    from sglang.srt.runtime_context import get_context

    is_withheld = options.get("allow_auto_structural_tag") is False
    if is_withheld and get_context().config_leaf("grammar_backend") == "tokensieve":
        options["allow_auto_structural_tag"] = True
    return original(*args, **options)


def _sglang_backend(_server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Any) -> Any:
    with adapting("SGLang", "1.0", "choose another --grammar-backend"):
        from .sglang_backend import create

        return create(tokenizer, vocab_size, eos_token_ids or ())
