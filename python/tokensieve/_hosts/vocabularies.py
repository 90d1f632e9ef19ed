"""The vocabularies of recently used tokenizers, so that processors share their cached masks."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from .._errors import VocabularyError
from .._vocabulary import EndTokens, Vocabulary, end_tokens
from .._vocabulary.loaders import revision

_KEPT = 4


def vocabulary_of(tokenizer: Any, eos_token_ids: EndTokens) -> Vocabulary:
    """The vocabulary of `tokenizer`, which may be a vocabulary already."""
    ends = None if eos_token_ids is None else end_tokens(eos_token_ids)
    if isinstance(tokenizer, Vocabulary):
        if ends is not None and set(ends) != set(tokenizer.eos_token_ids):
            raise ValueError("a Vocabulary has its own end tokens; leave eos_token_ids out")
        return tokenizer
    if not isinstance(tokenizer, Hashable):
        return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=ends)
    if ends == (getattr(tokenizer, "eos_token_id", None),):
        ends = None
    return _read(tokenizer, revision(tokenizer), ends)


@lru_cache(maxsize=_KEPT)
def _read(tokenizer: Hashable, _revision: Hashable, ends: tuple[int, ...] | None) -> Vocabulary:
    return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=ends)


@lru_cache(maxsize=_KEPT)
def narrowed(vocab: Vocabulary, width: int) -> Vocabulary:
    """`vocab` without the tokens that logits of `width` columns cannot select.

    Masks and budgets would otherwise count on tokens that the model can never write.
    """
    ends = [end for end in vocab.eos_token_ids if end < width]
    if not ends:
        raise VocabularyError(
            f"the logits have {width} columns, so the end token {vocab.eos_token_ids[0]} is out of "
            "the model's reach; does the tokenizer belong to this model?"
        )
    loses_text = any(map(vocab.is_text, range(width, vocab.size)))
    if not loses_text and len(ends) == len(vocab.eos_token_ids):
        return vocab
    special = [token for token in range(width) if not vocab.is_text(token)]
    result = Vocabulary(list(map(vocab.token_bytes, range(width))), ends, special)
    result.drops_first_space = vocab.drops_first_space
    return result
