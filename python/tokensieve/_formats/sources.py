"""Where a model keeps its chat template, and the special tokens that the template names."""

import os
from collections.abc import Mapping
from typing import Any

from .._display import brief
from .._extras import needs_transformers
from .._native import read_gguf_chat

Source = str | Mapping[str, str]
"""One template, or several by name."""

Found = tuple[Source | None, dict[str, Any]]

HUB_OPTIONS = "cache_dir local_files_only revision subfolder token trust_remote_code"


def template_of(tokenizer: Any) -> Found:
    """The template of a transformers tokenizer or processor, and its variables."""
    if not hasattr(tokenizer, "chat_template"):
        is_name = isinstance(tokenizer, str | os.PathLike)
        hint = "; to load one by name, use from_pretrained" if is_name else ""
        raise TypeError(f"expected a tokenizer from transformers, not {brief(tokenizer)}{hint}")
    owner = tokenizer if hasattr(tokenizer, "special_tokens_map") else tokenizer.tokenizer
    return tokenizer.chat_template or None, dict(owner.special_tokens_map)


def template_of_pretrained(name: str, options: Mapping[str, Any]) -> Found:
    with needs_transformers("loading a model or tokenizer by name"):
        from transformers import AutoTokenizer

    return template_of(AutoTokenizer.from_pretrained(name, **options))


def template_of_gguf(path: str) -> Found:
    settings = dict(read_gguf_chat(path))
    keys = {"default": "chat_template", "tool_use": "chat_template.tool_use"}
    named = {name: settings.pop(key) for name, key in keys.items() if key in settings}
    return named or None, settings
