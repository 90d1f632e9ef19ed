"""Converts a model of the Llama architecture with SmolLM's tokenizer to GGUF, for llama.cpp.

Usage: python scripts/make_gguf.py NAME FILE.gguf
"""

import json
import sys

import gguf
import torch
import transformers


def interleaved(weight, heads):
    """llama.cpp rotates adjacent pairs of a head's rows, where transformers pairs its halves."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_tokenizer(writer, tokenizer, size):
    special = {token for token, added in tokenizer.added_tokens_decoder.items() if added.special}
    kinds = [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in range(size)]
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(range(size))))
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


def main(name, path):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    add_tokenizer(writer, transformers.AutoTokenizer.from_pretrained(name), config.vocab_size)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for key, parameter in model.named_parameters():
        weight = parameter.detach()
        if count := heads.get(key.split(".")[-2]):
            weight = interleaved(weight, count)
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), weight.numpy())

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
