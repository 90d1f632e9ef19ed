"""Tiny random models, wrapped real ones, and the plain forward pass that is their oracle."""

from functools import cache

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, pre_tokenizers
from tokenizers.models import BPE

import tokensieve as ts
from support import models

SIZES = {
    **dict.fromkeys(["hidden_size", "d_model", "n_embd", "intermediate_size", "d_ff"], 32),
    **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim", "intermediate_size_mlp"], 32),
    **dict.fromkeys(["num_hidden_layers", "n_layer", "num_layers", "num_decoder_layers"], 2),
    **dict.fromkeys(["encoder_layers", "decoder_layers", "num_key_value_heads"], 2),
    **dict.fromkeys(["num_attention_heads", "n_head", "num_heads", "rotary_dim"], 4),
    **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], 4),
    **dict.fromkeys(["num_local_experts", "num_experts_per_tok"], 2),
    # Weights this large make the logits depend strongly on the context.
    **dict.fromkeys(["initializer_range", "init_std"], 0.2),
    **{"head_dim": 8, "vocab_size": 1024, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2},
}

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 20},
        "age": {"type": "integer"},
        "hobby": {"enum": ["chess", "sailing", "cooking"]},
    },
    "required": ["name", "age", "hobby"],
    "additionalProperties": False,
}


@cache
def byte_tokenizer():
    names = ["<pad>", "<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(BPE({name: token for token, name in enumerate(names)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", bos_token="<s>", eos_token="</s>"
    )


def tiny(kind, **settings):
    """A random model of the architecture `kind`, in evaluation mode."""
    config_class = transformers.CONFIG_MAPPING[kind]
    known = config_class().to_dict()
    config = config_class(**{key: SIZES[key] for key in SIZES if key in known} | settings)
    is_seq2seq = config.is_encoder_decoder
    auto = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    torch.manual_seed(0)
    return auto.from_config(config).eval()


def wrap(network, **options):
    return ts.TransformersModel(network, byte_tokenizer(), **options)


@cache
def real(name):
    return ts.TransformersModel(models.model(name), models.tokenizer(name))


def plain_logprobs(network, tokens, split=0):
    """The next token's log-probabilities; an encoder reads the first `split` tokens."""
    ids = torch.tensor([list(tokens)], device="cuda" if network.device.type == "cuda" else "cpu")
    inputs = {"input_ids": ids[:, :split], "decoder_input_ids": ids[:, split:]}
    with torch.no_grad():
        logits = network(**inputs if split else {"input_ids": ids}, use_cache=False).logits
    return logits[0, -1].float().log_softmax(0).cpu().numpy()


def assert_plain(model, seqs, split=0, tolerance=1e-3):
    expected = [plain_logprobs(model.model, seq, split) for seq in seqs]
    np.testing.assert_allclose(model.logprobs(seqs), expected, rtol=0, atol=tolerance)


def wander(rng, start, steps, rows, longest):
    """Batches of sequences that grow raggedly, fork, are trimmed and are taken up again."""
    seen, batch = [start], [start] * rows
    for _ in range(steps):
        for row in range(rows):
            seq = rng.choice([batch[row], batch[row], rng.choice(batch), rng.choice(seen)])
            if rng.random() < 0.2 or len(seq) > longest - 6:
                seq = seq.prefix(rng.randint(len(start), min(len(seq), longest - 6)))
            batch[row] = seq.extend(rng.choices(range(40, 120), k=rng.choice([0, 1, 1, 3, 6])))
        seen += batch
        yield list(batch)


def constant(tokens, probabilities):
    return ts.TableModel(tokens, lambda _: probabilities)


def scripted(tokens, text):
    """A model that writes `text` by its longest tokens, and then ends, if it may."""

    def table(so_far):
        rest = text[len(so_far) :] if text.startswith(so_far) else ""
        weights = [10.0 ** len(token) if rest.startswith(token) else 1e-3 for token in tokens]
        return [*weights, 1e-3 if rest else 1.0]

    return ts.TableModel(tokens, table)
