"""What a model's files on the Hugging Face Hub, or in a folder, say about its vocabulary."""

from typing import Any

from .._extras import needs_transformers

with needs_transformers("loading a model or tokenizer by name"):
    import transformers


def load(name: str, **options: Any) -> tuple[Any, int | None, list[int]]:
    """A model's tokenizer, the width of its logits if its files tell, and its end tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    config = _optional(transformers.AutoConfig, name, options)
    generation = _optional(transformers.GenerationConfig, name, options)
    if generation is None and config is not None:
        generation = transformers.GenerationConfig.from_model_config(config)
    width = config and getattr(config.get_text_config(decoder=True), "vocab_size", None)
    return tokenizer, width, end_tokens_of(tokenizer, generation)


def end_tokens_of(tokenizer: Any, generation: Any) -> list[int]:
    """The tokenizer's end token and those of a generation config."""
    declared = getattr(generation, "eos_token_id", None)
    ends = [tokenizer.eos_token_id, *(declared if isinstance(declared, list) else [declared])]
    known = (end for end in ends if end is not None and 0 <= end < len(tokenizer))
    return list(dict.fromkeys(known))


def _optional(kind: Any, name: str, options: dict[str, Any]) -> Any:
    try:
        return kind.from_pretrained(name, **options)
    except (OSError, ValueError):
        return None
