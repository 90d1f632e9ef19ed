"""The model that `--model` names, and the options that say how it is decoded."""

import argparse
import hashlib
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .._decoding.settings import DEFAULT_MAX_TOKENS, Settings
from .._errors import Error
from .._models import Sampling
from .console import UsageError, needing, positive, progress

if TYPE_CHECKING:
    from .._models.huggingface import TransformersModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# About how many entries of each tensor stand for it.
_SAMPLED_WEIGHTS = 1 << 16


def declare(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the options of sampling."""
    parser.add_argument(
        "--model",
        metavar="NAME",
        default=DEFAULT_MODEL,
        help="a model's name on the Hugging Face Hub, or its folder (default: %(default)s)",
    )
    parser.add_argument(
        "--max-tokens",
        metavar="N",
        type=positive,
        default=DEFAULT_MAX_TOKENS,
        help="close the text within N tokens, counting the end token (default: %(default)s)",
    )
    group = parser.add_argument_group("sampling")
    group.add_argument("--temperature", metavar="T", type=float, help="0, the default, is greedy")
    group.add_argument("--top-k", metavar="K", type=positive, help="keep the K likeliest tokens")
    group.add_argument("--top-p", metavar="P", type=float, help="keep this share of probability")
    group.add_argument("--seed", metavar="N", type=int, help="fix the draws")
    return group


def settings_of(arguments: argparse.Namespace, temperature: float = 0.0, **more: Any) -> Settings:
    """`temperature` applies if none was given."""
    temperature = temperature if arguments.temperature is None else arguments.temperature
    try:
        sampling = Sampling(temperature, arguments.top_k, arguments.top_p)
        return Settings(arguments.max_tokens, sampling, arguments.seed, **more)
    except ValueError as error:
        raise UsageError(str(error)) from None


def load_model(name: str) -> "TransformersModel":
    """torch takes seconds to import, so call this once the arguments are known to be good."""
    with needing("this command", "transformers"):
        import transformers

        from .._models.huggingface import load
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    progress(f"Loading {name}...")
    with reporting("load", name):
        return load(name)


def identity_of(model: Any, name: str) -> str:
    """What tells one model from another, but not from itself in another folder or on a GPU.

    Jobs store it, so it must stay the same from release to release.
    """
    if not hasattr(model, "tokenizer"):
        return name
    from .._storage.vocabularies import fingerprint

    digest = hashlib.sha256(fingerprint(model.vocab))
    digest.update(repr(getattr(model.tokenizer, "chat_template", None)).encode())
    for weights in model.model.parameters():
        flat = weights.detach().reshape(-1)
        sample = flat[:: len(flat) // _SAMPLED_WEIGHTS | 1].cpu().bfloat16().float()
        digest.update(sample.numpy().astype("<f4").tobytes())
    return digest.hexdigest()


@contextmanager
def reporting(action: str, name: str) -> Iterator[None]:
    """Turns the many exceptions of the Hub, transformers and torch into one short message."""
    try:
        yield
    except (Error, UsageError):
        raise
    except Exception as error:
        reason = textwrap.shorten(str(error) or type(error).__name__, 500)
        raise UsageError(f"cannot {action} the model {name[:200]}: {reason}") from None
