"""Recognising a tokenizer and reading its tokens.

Tokenizers are told apart by their methods, so none of their libraries is imported.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from .._errors import VocabularyError
from .encoders import of_sentencepiece, of_tiktoken
from .huggingface import read_tokenizers
from .table import TokenTable

_TIKTOKEN_ENDS = (
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|eom|>",
    "<|im_end|>",
    "<|return|>",
    "<|call|>",
)

# Where wrappers keep the tokenizer that does the work: transformers' three backends,
# mistral-common, llama-models and dashscope.
_INNER = (
    "backend_tokenizer",
    "sp_model",
    "instruct_tokenizer",
    "tokenizer",
    "_tokenizer",
    "_model",
    "model",
)


def read_tokenizer(tokenizer: Any) -> TokenTable:
    """Reads any supported tokenizer."""
    core = _core(tokenizer)
    is_transformers = hasattr(tokenizer, "all_special_ids")
    if core is None:
        name = type(tokenizer).__name__
        if is_transformers:
            raise VocabularyError(
                f"{name} does not expose its tokens' bytes; load the model's fast tokenizer, "
                "or pass the bytes to Vocabulary()"
            )
        hint = "; to load one by name, use from_pretrained" if isinstance(tokenizer, str) else ""
        raise TypeError(
            "expected a tokenizer from transformers, tokenizers, sentencepiece, tiktoken or "
            f"mistral-common, not {name}{hint}"
        )
    table = next(read for method, read in _READERS.items() if hasattr(core, method))(core)
    if not is_transformers:
        return table
    if core is getattr(tokenizer, "sp_model", None):
        table = _renumber_pieces(table, tokenizer, core)
    return replace(
        table,
        special={*table.special, *tokenizer.all_special_ids} - {None},
        eos=table.eos if tokenizer.eos_token_id is None else [tokenizer.eos_token_id],
    )


def revision(tokenizer: Any) -> Hashable:
    """A value that changes when tokens are added to `tokenizer` or given another role."""
    core = _core(tokenizer)
    if hasattr(core, "get_added_tokens_decoder"):
        added = core.get_added_tokens_decoder()
    else:
        added = getattr(tokenizer, "_added_tokens_decoder", {})
    return (
        frozenset((token, entry.special) for token, entry in added.items()),
        frozenset(getattr(tokenizer, "all_special_ids", ())),
        getattr(tokenizer, "eos_token_id", None),
    )


def _core(tokenizer: Any) -> Any:
    """The tokenizer inside any wrappers, or None if there is none that can be read."""
    for _ in _INNER:
        if tokenizer is None or any(hasattr(tokenizer, method) for method in _READERS):
            return tokenizer
        inner = (getattr(tokenizer, name, None) for name in _INNER)
        tokenizer = next((found for found in inner if found is not None), None)
    return None


def _read_tiktoken(encoding: Any) -> TokenTable:
    tokens = []
    for token in range(encoding.n_vocab):
        try:
            tokens.append(encoding.decode_single_token_bytes(token))
        except KeyError:
            tokens.append(b"")
    # `encode_single_token` would prefer an ordinary token that has the same bytes.
    special = {
        name: encoding.encode(name, allowed_special={name}, disallowed_special=())[0]
        for name in encoding.special_tokens_set
    }
    eos = [special[name] for name in _TIKTOKEN_ENDS if name in special]
    return TokenTable(tokens, set(special.values()), eos, of_tiktoken(encoding))


def _read_tekken(tekken: Any) -> TokenTable:
    special = range(tekken.num_special_tokens)
    tokens = [
        tekken.id_to_piece(token).encode() if token in special else tekken.id_to_byte_piece(token)
        for token in range(tekken.n_words)
    ]
    return TokenTable(tokens, special, [tekken.eos_id], of_tiktoken(tekken._model, len(special)))


def _read_sentencepiece(model: Any) -> TokenTable:
    tokens, special = [], set()
    for token in range(model.get_piece_size()):
        piece = model.id_to_piece(token)
        if model.is_control(token) or model.is_unknown(token) or model.is_unused(token):
            special.add(token)
            tokens.append(piece.encode())
        elif model.is_byte(token):
            tokens.append(bytes([int(piece[3:5], 16)]))
        else:
            tokens.append(_unmark(piece))

    word = next((t for t, text in enumerate(tokens) if text[:1] == b" " and text.strip()), None)
    return TokenTable(
        tokens,
        special,
        [model.eos_id()] if model.eos_id() >= 0 else [],
        of_sentencepiece(model),
        drops_first_space=word is not None and not model.decode([word]).startswith(" "),
    )


def _renumber_pieces(pieces: TokenTable, tokenizer: Any, model: Any) -> TokenTable:
    """Moves SentencePiece's table to the ids of the transformers tokenizer around it."""
    vocab = tokenizer.get_vocab()
    tokens = [b""] * (max(vocab.values()) + 1)
    special = {token for token, added in tokenizer.added_tokens_decoder.items() if added.special}
    for name, token in vocab.items():
        piece = model.piece_to_id(name)
        is_piece = model.id_to_piece(piece) == name
        tokens[token] = pieces.tokens[piece] if is_piece else _unmark(name)
        if is_piece and piece in pieces.special:
            special.add(token)

    ids = [vocab.get(model.id_to_piece(piece)) for piece in range(len(pieces.tokens))]
    word = next((name for name in vocab if name[:1] == "▁" and name.strip("▁")), None)
    drops_first_space = word is not None and tokenizer.decode([vocab[word]])[:1] != " "
    return TokenTable(tokens, special, (), of_sentencepiece(model, ids), drops_first_space)


def _unmark(piece: str) -> bytes:
    return piece.replace("▁", " ").encode()


_READERS = {
    "get_added_tokens_decoder": read_tokenizers,
    "decode_single_token_bytes": _read_tiktoken,
    "id_to_byte_piece": _read_tekken,
    "serialized_model_proto": _read_sentencepiece,
}
