"""Each tokenizer library's way from text to ids, and the plain data that makes it again.

Recipes are stored in pickles, so every later release must open those written here.
"""

import json
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from .._extras import needs_extra


class Encoder(NamedTuple):
    encode: Callable[[str], Sequence[int]]
    """Encodes a document, adding and recognising no special token."""
    recipe: Callable[[], bytes]
    """Compressed JSON, in which `library` names the package that reads the rest."""


def _packed(**recipe: object) -> bytes:
    return zlib.compress(json.dumps(recipe).encode(), 1)


def of_tokenizers(tokenizer: Any) -> Encoder:
    # The settings must not reach the caller's tokenizer; copying it is slow, so it waits.
    copy = cache(lambda: _plain(tokenizer.from_str(tokenizer.to_str())))
    return Encoder(
        lambda text: copy().encode(text, add_special_tokens=False).ids,
        cache(lambda: _packed(library="tokenizers", json=copy().to_str())),
    )


def _plain(tokenizer: Any) -> Any:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return tokenizer


def of_tiktoken(encoding: Any, offset: int = 0) -> Encoder:
    """A token's id is its rank plus `offset`."""

    @cache
    def recipe() -> bytes:
        ranks = {token.hex(): rank for token, rank in encoding._mergeable_ranks.items()}
        return _packed(library="tiktoken", pattern=encoding._pat_str, ranks=ranks, offset=offset)

    return Encoder(lambda text: [rank + offset for rank in encoding.encode_ordinary(text)], recipe)


def of_sentencepiece(model: Any, ids: Sequence[int | None] | None = None) -> Encoder:
    """`ids` renumbers the pieces, and leaves out those for which it has None."""

    def encode(text: str) -> list[int]:
        pieces: list[int] = model.encode(text, add_bos=False, add_eos=False, enable_sampling=False)
        if ids is None:
            return pieces
        return [token for piece in pieces if (token := ids[piece]) is not None]

    @cache
    def recipe() -> bytes:
        return _packed(library="sentencepiece", model=model.serialized_model_proto().hex(), ids=ids)

    return Encoder(encode, recipe)


def of_recipe(recipe: bytes) -> Encoder:
    """Its library is imported on first use, since masks do not need one."""
    opened = cache(lambda: _open(json.loads(zlib.decompress(recipe))))
    return Encoder(lambda text: opened().encode(text), lambda: recipe)


def _open(recipe: dict[str, Any]) -> Encoder:
    if recipe["library"] == "tokenizers":
        with needs_extra("this vocabulary's encoder", "transformers"):
            import tokenizers
        return of_tokenizers(tokenizers.Tokenizer.from_str(recipe["json"]))
    if recipe["library"] == "tiktoken":
        import tiktoken

        ranks = {bytes.fromhex(token): rank for token, rank in recipe["ranks"].items()}
        encoding = tiktoken.Encoding(
            "restored", pat_str=recipe["pattern"], mergeable_ranks=ranks, special_tokens={}
        )
        return of_tiktoken(encoding, recipe["offset"])
    import sentencepiece

    model = sentencepiece.SentencePieceProcessor(model_proto=bytes.fromhex(recipe["model"]))
    return of_sentencepiece(model, recipe["ids"])
