"""Loading a transformers model for the command line."""

import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

from .._errors import Error
from .._extras import needs_transformers
from .._models import PromptLike, driver_of
from .console import UsageError, progress

with needs_transformers("this command"):
    import transformers

    from .._models.huggingface import load


class Model:
    """The model that `--model` names."""

    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        self._name = name
        progress(f"Loading {name}...")
        with self.reporting("load"):
            self.model = load(name)
        self.driver = driver_of(self.model)

    def prompt(self, given: PromptLike) -> PromptLike:
        """A string becomes a user's message if the model has a chat template."""
        if isinstance(given, str) and self.model._prompts.has_template:
            return [{"role": "user", "content": given}]
        return given

    @contextmanager
    def reporting(self, action: str) -> Iterator[None]:
        """Turns the many exceptions of the Hub, transformers and torch into one short message."""
        try:
            yield
        except (Error, UsageError):
            raise
        except Exception as error:
            reason = textwrap.shorten(str(error) or type(error).__name__, 500)
            raise UsageError(f"cannot {action} the model {self._name[:200]}: {reason}") from None
