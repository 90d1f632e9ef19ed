"""SGLang's way in: `--grammar-backend tokensieve` and `--tool-call-parser tokensieve`."""

from contextlib import AbstractContextManager
from typing import Any

from ..seams import adapting


def load_plugin() -> None:
    """Runs in each of SGLang's processes. Nothing changes until a flag names us."""
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    register_grammar_backend("tokensieve", _backend)
    add_grammar_backend_choices(["tokensieve"])
    # SGLang only logs a plug-in's error, so `_backend` checks again.
    with _adapting():
        from . import plugin

        plugin.register()


def _backend(_server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Any) -> Any:
    with _adapting():
        from . import backend, plugin

        plugin.check()
        return backend.create(tokenizer, vocab_size, eos_token_ids or ())


def _adapting() -> AbstractContextManager[None]:
    return adapting("SGLang", "1.0", "choose another --grammar-backend and --tool-call-parser")
