"""Loading a model and its tokenizer by name."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import torch
import transformers

from ..._vocabulary import EndTokens
from .model import TransformersModel

# The options that say where the files are, which the tokenizer and the config need too.
_SOURCE = (
    "cache_dir",
    "force_download",
    "gguf_file",
    "local_files_only",
    "revision",
    "subfolder",
    "token",
    "trust_remote_code",
)


def load(
    name: str | os.PathLike[str],
    *,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    cache_bytes: int | None = None,
    eos_token_ids: EndTokens = None,
    **options: Any,
) -> TransformersModel:
    """Loads a causal, encoder-decoder or vision-language model, from the Hub or from a folder.

    `device` defaults to a CUDA GPU if there is one. `dtype` defaults to float32 on the CPU, where
    half precision is mostly far slower, and to the checkpoint's own elsewhere. `options`, such as
    `revision`, go to `from_pretrained`. A model's own code runs only with `trust_remote_code=True`.
    """
    name = os.fspath(name)
    if name.startswith((".", "/", "~")) and not os.path.isdir(name := os.path.expanduser(name)):
        raise FileNotFoundError(f"there is no such folder as {name[:200]}")
    options.setdefault("trust_remote_code", False)
    source = {key: options[key] for key in _SOURCE if key in options}
    kind, tokenizer = _kind_and_tokenizer(name, source)
    if (places := options.get("device_map")) is None:
        places = device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    else:
        device = None
    if dtype is None:
        dtype = options.pop("torch_dtype", torch.float32 if _is_cpu(places) else "auto")
    model = kind.from_pretrained(name, dtype=dtype, **options)
    if device is not None:
        model = model.to(device)
    return TransformersModel(model, tokenizer, cache_bytes=cache_bytes, eos_token_ids=eos_token_ids)


def _kind_and_tokenizer(name: str, source: dict[str, Any]) -> tuple[Any, Any]:
    """The class that loads the model, and its tokenizer, or its processor if it reads images."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
    config = transformers.AutoConfig.from_pretrained(name, **source)
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM, tokenizer
    kind, with_images = transformers.AutoModelForCausalLM, transformers.AutoModelForImageTextToText
    sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if not (sees or with_images.__name__ in getattr(config, "auto_map", ())):
        return kind, tokenizer
    try:
        return with_images, transformers.AutoProcessor.from_pretrained(name, **source)
    # It may need Pillow or torchvision, or a file that the folder lacks. Text needs none of them.
    except (ImportError, OSError, ValueError) as error:
        logging.getLogger("tokensieve").warning(
            "the model will read only text, since its processor cannot be loaded: %s", error
        )
    return kind if type(
        config
    ) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING else with_images, tokenizer


def _is_cpu(places: object) -> bool:
    """Whether a device, or a `device_map`, has every layer run on the CPU."""
    if isinstance(places, Mapping):
        return all(map(_is_cpu, places.values()))
    if places in ("auto", "balanced", "balanced_low_0", "sequential"):
        return not (torch.cuda.is_available() or torch.backends.mps.is_available())
    return str(places).partition(":")[0] in ("cpu", "disk")
