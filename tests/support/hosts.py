"""Small GGUF files, and the manual's examples that need a host library."""

import re
from importlib.resources import files
from pathlib import Path

import gguf
import numpy as np
import sentencepiece
from gguf import TokenType

MANUAL = Path(__file__).parents[2] / "docs" / "hosts"


def examples(page):
    """The code of a page. It is fenced as `py`, which the manual's own test passes over."""
    text = (MANUAL / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(r"^```py\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def write_gguf(path, model, names, kinds=None, fill=lambda writer: None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    if model is not None:
        writer.add_tokenizer_model(model)
        writer.add_token_list(names)
    if kinds is not None:
        writer.add_token_types(kinds)
    fill(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def mistral_pieces():
    path = files("mistral_common") / "data" / "tokenizer.model.v1"
    return sentencepiece.SentencePieceProcessor(model_file=str(path))


def write_mistral(path):
    """Mistral's SentencePiece vocabulary, on one narrow layer of random weights."""
    pieces, rng, width = mistral_pieces(), np.random.default_rng(0), 32
    ids = list(range(pieces.get_piece_size()))
    tests = {
        TokenType.UNKNOWN: pieces.is_unknown,
        TokenType.CONTROL: pieces.is_control,
        TokenType.BYTE: pieces.is_byte,
    }
    kinds = [next((k for k, test in tests.items() if test(t)), TokenType.NORMAL) for t in ids]
    squares = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    shapes = {
        "token_embd": (len(ids), width),
        "output": (len(ids), width),
        **dict.fromkeys(["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"], (width,)),
        **{f"blk.0.{name}": (width, width) for name in squares},
    }

    def fill(writer):
        writer.add_token_scores(pieces.get_score(ids))
        writer.add_eos_token_id(pieces.eos_id())
        writer.add_block_count(1)
        writer.add_context_length(256)
        writer.add_embedding_length(width)
        writer.add_feed_forward_length(width)
        writer.add_head_count(1)
        writer.add_layer_norm_rms_eps(1e-5)
        for name, shape in shapes.items():
            writer.add_tensor(f"{name}.weight", rng.normal(0, 0.3, shape).astype(np.float32))

    return write_gguf(path, "llama", pieces.id_to_piece(ids), kinds, fill)
