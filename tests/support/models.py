"""Real tokenizers and small models, each loaded once for the whole run."""

from functools import cache
from importlib.resources import files
from pathlib import Path

import torch
import transformers

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "distilbert/distilgpt2"
T5 = "google/flan-t5-small"


def packaged(package: str, *parts: str) -> Path:
    """A data file that ships inside an installed package."""
    return Path(str(files(package))).joinpath(*parts)


@cache
def tokenizer(name: str):
    loaded = transformers.AutoTokenizer.from_pretrained(name)
    if name != T5:
        loaded.padding_side = "left"
        loaded.pad_token = loaded.pad_token or loaded.eos_token
    return loaded


@cache
def model(name: str, **overrides):
    kind = transformers.AutoModelForSeq2SeqLM if name == T5 else transformers.AutoModelForCausalLM
    return kind.from_pretrained(name, dtype=torch.float32, **overrides)
