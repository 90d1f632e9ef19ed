"""Reading the images of a chat, and what a model is given for them."""

import hashlib
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.request import urlopen

import numpy as np
import torch
from numpy.typing import NDArray

from ..._display import brief
from ..seq import Pictured
from .device import send
from .revision import contents

# Inputs with an entry for each token, which says whether it stands for part of an image.
_TYPE_IDS = "token_type_ids"


@dataclass(frozen=True)
class Images:
    """What a processor has made of all the images of one prompt."""

    pixels: dict[str, Any]
    """The model's arguments that describe them."""
    types: dict[str, dict[int, int]]
    """For each argument that gives the tokens a type, the types of the prompt's ids."""

    def inputs(
        self, tokens: NDArray[np.int64], device: torch.device, dtype: torch.dtype
    ) -> dict[str, Any]:
        """The arguments that go with `tokens`, which are the prompt and any text after it."""
        inputs = dict(self.pixels)
        for name, value in inputs.items():
            if isinstance(value, torch.Tensor):
                inputs[name] = value.to(device, dtype if value.is_floating_point() else None)
        for name, types in self.types.items():
            inputs[name] = send([[types.get(token, 0) for token in tokens[0].tolist()]], device)
        return inputs


def pictured(encoded: Mapping[str, Any]) -> list[int]:
    """The tokens of what a processor has given. The first of them carries the images."""
    pixels = {name: value for name, value in encoded.items() if name != "attention_mask"}
    if "cross_attention_mask" in pixels:
        raise ValueError("images are not supported for a model that reads them by cross-attention")
    tokens: list[int] = pixels.pop("input_ids")[0].tolist()
    types = {
        name: dict(zip(tokens, pixels.pop(name)[0].tolist(), strict=True))
        for name in list(pixels)
        if name.endswith(_TYPE_IDS)
    }
    digest = hashlib.sha256()
    for name, value in sorted(pixels.items()):
        for data in contents([name, str(getattr(value, "shape", "")), value]):
            digest.update(data)
    return [Pictured.of(tokens[0], digest.digest(), Images(pixels, types)), *tokens[1:]]


def read_image(part: Mapping[str, Any]) -> Any:
    """The PIL image of a message's part. Nothing is fetched from a network."""
    from PIL import Image
    from transformers.image_utils import load_image

    given = (part.get(key) for key in ("image_url", "image", "url", "path"))
    source = next((each for each in given if each is not None), None)
    source = source.get("url") if isinstance(source, Mapping) else source
    if isinstance(source, Image.Image):
        return load_image(source)
    if not isinstance(source, bytes | str | os.PathLike):
        raise TypeError(
            f"an image is a PIL image, bytes, a path or a data URL, not {brief(source)}"
        )
    shown = brief(source)
    try:
        if isinstance(source, str) and source.startswith("data:"):
            source = urlopen(source).read()
        # A chat in OpenAI's shapes may be a stranger's, and must not name a file.
        elif isinstance(source, str) and ("://" in source or part["type"] != "image"):
            raise ValueError(
                'only a data URL is read; give a file as {"type": "image", "image": path or bytes}'
            )
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
            return load_image(image)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {shown}: {error}"[:500]) from error
