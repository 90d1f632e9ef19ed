"""Recognising a tokenizer and reading its tokens.

Tokenizers are told apart by their methods, so none of their libraries is imported.
"""

import json
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from .._errors import VocabularyError
from .._native import TIKTOKEN_ENDS, read_tokenizer_json
from .encoders import of_sentencepiece, of_tiktoken, of_tokenizers
from .tokens import Tokens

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


def read_tokenizer(tokenizer: Any) -> Tokens:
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


def _read_tokenizers(tokenizer: Any) -> Tokens:
    """Hands over only the parts of `tokenizer.json` that matter: others may be Python code."""
    added = [
        {"id": id, "content": t.content, "special": t.special, "piece": tokenizer.id_to_token(id)}
        for id, t in tokenizer.get_added_tokens_decoder().items()
    ]
    decoder = b"null" if tokenizer.decoder is None else tokenizer.decoder.__getstate__()
    parts = tokenizer.model.__getstate__(), decoder, json.dumps(added).encode()
    document = b'{"model": %s, "decoder": %s, "added_tokens": %s}' % parts
    return Tokens(*read_tokenizer_json(document), of_tokenizers(tokenizer))


def _read_tiktoken(encoding: Any) -> Tokens:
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
    eos = [special[name] for name in TIKTOKEN_ENDS if name in special]
    return Tokens(tokens, special.values(), eos, False, of_tiktoken(encoding))


def _read_tekken(tekken: Any) -> Tokens:
    special = range(tekken.num_special_tokens)
    tokens = [
        tekken.id_to_piece(token).encode() if token in special else tekken.id_to_byte_piece(token)
        for token in range(tekken.n_words)
    ]
    return Tokens(tokens, special, [tekken.eos_id], False, of_tiktoken(tekken._model, len(special)))


def _read_sentencepiece(model: Any) -> Tokens:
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
    drops_first_space = word is not None and not model.decode([word]).startswith(" ")
    eos = [model.eos_id()] if model.eos_id() >= 0 else []
    return Tokens(tokens, special, eos, drops_first_space, of_sentencepiece(model))


def _renumber_pieces(pieces: Tokens, tokenizer: Any, model: Any) -> Tokens:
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
    return Tokens(tokens, special, (), drops_first_space, of_sentencepiece(model, ids))


def _unmark(piece: str) -> bytes:
    return piece.replace("▁", " ").encode()


_READERS = {
    "get_added_tokens_decoder": _read_tokenizers,
    "decode_single_token_bytes": _read_tiktoken,
    "id_to_byte_piece": _read_tekken,
    "serialized_model_proto": _read_sentencepiece,
}
