"""SGLang's way in. It imports the backend only if that is chosen, and checks that it fits."""

from collections.abc import Callable
from typing import Any

from ..seams import adapting


def load_plugin() -> None:
    """Runs in each of SGLang's processes, and adds `--grammar-backend tokensieve`."""
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.plugins.hook_registry import HookRegistry, HookType
    from sglang.srt.server_args import add_grammar_backend_choices

    register_grammar_backend("tokensieve", _backend)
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


def _backend(_server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Any) -> Any:
    with adapting("SGLang", "1.0", "choose another --grammar-backend"):
        from .backend import create

        return create(tokenizer, vocab_size, eos_token_ids or ())
