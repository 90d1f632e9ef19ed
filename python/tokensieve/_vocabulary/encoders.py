"""Each tokenizer library's way from text to ids, and the plain data that makes it again.

Recipes are stored in pickles, so every later release must open those written here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from .._extras import needs_extra

Recipe = dict[str, Any]
"""JSON data. `library` names the package that reads the rest."""


@dataclass(frozen=True)
class Encoder:
    """Encodes a document, adding and recognising no special token."""

    encode: Callable[[str], Sequence[int]]
    recipe: Callable[[], Recipe]

    def __call__(self, text: str) -> Sequence[int]:
        return self.encode(text)


def of_tokenizers(tokenizer: Any) -> Encoder:
    # The settings must not reach the caller's tokenizer; copying it is slow, so it waits.
    copy = cache(lambda: _plain(tokenizer.from_str(tokenizer.to_str())))
    return Encoder(
        lambda text: copy().encode(text, add_special_tokens=False).ids,
        lambda: {"library": "tokenizers", "json": copy().to_str()},
    )


def _plain(tokenizer: Any) -> Any:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return tokenizer


def of_tiktoken(encoding: Any, offset: int = 0) -> Encoder:
    """A token's id is its rank plus `offset`."""

    def recipe() -> Recipe:
        ranks = {token.hex(): rank for token, rank in encoding._mergeable_ranks.items()}
        pattern = encoding._pat_str
        return {"library": "tiktoken", "pattern": pattern, "ranks": ranks, "offset": offset}

    return Encoder(lambda text: [rank + offset for rank in encoding.encode_ordinary(text)], recipe)


def of_sentencepiece(model: Any, ids: Sequence[int | None] | None = None) -> Encoder:
    """`ids` renumbers the pieces, and leaves out those for which it has None."""

    def encode(text: str) -> list[int]:
        pieces: list[int] = model.encode(text, add_bos=False, add_eos=False, enable_sampling=False)
        if ids is None:
            return pieces
        return [token for piece in pieces if (token := ids[piece]) is not None]

    def recipe() -> Recipe:
        proto = model.serialized_model_proto().hex()
        return {"library": "sentencepiece", "model": proto, "ids": ids}

    return Encoder(encode, recipe)


def of_recipe(recipe: Callable[[], Recipe]) -> Encoder:
    """Its library is imported on first use, since masks do not need one."""
    opened = cache(lambda: _open(recipe()))
    return Encoder(lambda text: opened()(text), recipe)


def _open(recipe: Recipe) -> Encoder:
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
