"""The model that `--model` names."""

import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .._errors import Error
from .console import UsageError, needing, progress

if TYPE_CHECKING:
    from .._models.huggingface import TransformersModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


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
