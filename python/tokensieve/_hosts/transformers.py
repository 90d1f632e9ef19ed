"""The logits processor for transformers' `generate()` and `pipeline()`.

transformers passes a processor neither the prompt's length, nor which row is which, nor when a
call starts or ends. That is worked out from the tokens, and from the stack for a call's start.
"""

import inspect
import operator
import warnings
import weakref
from collections import deque
from itertools import chain, starmap
from typing import Any

import numpy as np

from .._constraints import Constraint, as_constraint
from .._constraints.outputs import parse_output
from .._display import brief
from .._errors import NoValidOutput
from .._extras import needs_transformers
from .._vocabulary import EndTokens
from .batch import Batch, Ending, Tokens
from .guard import Guard
from .starts import Starts
from .vocabularies import vocabulary_of

with needs_transformers("LogitsProcessor"):
    import torch
    import transformers

# How many calls back `parse` recognises an output's prompts.
_REMEMBERED_CALLS = 64

_GENERATE_MODULE = "transformers.generation.utils"


class LogitsProcessor(transformers.LogitsProcessor):
    """Makes `model.generate(..., logits_processor=[this])` obey a constraint.

    `constraint` is a constraint, a schema dict or a type, or a list with one for each prompt of
    the batch. `tokenizer` is the model's tokenizer, or a `Vocabulary`. Give `max_new_tokens` the
    same value as `generate()` has, and the text closes validly in time. `eos_token_ids` replaces
    the tokenizer's end token. `prompt_length` says at which column the constrained text starts,
    which is otherwise where each call's first step is.

    A processor can be reused, by one call at a time.
    """

    __module__ = "tokensieve"

    def __init__(
        self,
        constraint: Any,
        tokenizer: Any,
        max_new_tokens: int | None = None,
        *,
        eos_token_ids: EndTokens = None,
        prompt_length: int | None = None,
    ) -> None:
        given = constraint if isinstance(constraint, list | tuple) else [constraint]
        if not given:
            raise ValueError("the list of constraints is empty")
        if prompt_length is not None and operator.index(prompt_length) < 0:
            raise ValueError(f"prompt_length must not be negative, but is {prompt_length}")
        self._constraints = [as_constraint(each) for each in given]
        self._prompt_length = prompt_length
        self._vocab = vocabulary_of(tokenizer, eos_token_ids)
        self._starts = Starts(self._constraints, self._vocab, max_new_tokens)
        # By width of logits: an assistant with its own tokenizer calls in between the model's
        # steps, and must not make them look like new prompts.
        self._running: dict[int, Batch] = {}
        self._latest: Batch | None = None
        self._call: weakref.ref[object] | None = None
        self._earlier: deque[tuple[list[Guard], Tokens]] = deque(maxlen=_REMEMBERED_CALLS)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """Returns a copy of `scores` in which only the tokens that may come next are finite."""
        if input_ids.ndim != 2 or scores.ndim != 2 or len(input_ids) != len(scores):
            raise ValueError(
                "expected input_ids [rows, length] and scores [rows, width], not shapes "
                f"{tuple(input_ids.shape)} and {tuple(scores.shape)}"
            )
        if input_ids.shape[1] < (self._prompt_length or 0):
            return scores
        batch = self._batch(_as_tokens(input_ids), scores.shape[1])
        # The caller keeps `scores`, for `output_logits` and between prompt look-ups.
        masked = scores.clone()
        if blocked := batch.mask(masked, torch.finfo(masked.dtype).min):
            warnings.warn(
                "another logits processor (min_new_tokens, bad_words_ids, no_repeat_ngram_size, "
                f"...) banned every token that the constraint allows in row {blocked[0]}, so the "
                "row ends there",
                stacklevel=2,
            )
        return masked

    def reset(self) -> None:
        """Makes the next step the start of a new call, even if it extends the last prompt."""
        self._running.clear()

    def parse(self, output: Any) -> list[Any]:
        """The value of each row of `output`, which is what `generate()` returned.

        Raises `NoValidOutput`, naming the row, unless every row matches its constraint.
        """
        return [parse_output(each, self._vocab, text) for each, text in self._valid_texts(output)]

    def texts(self, output: Any) -> list[str]:
        """Like `parse`, but returns the texts as the model wrote them."""
        return [text for _, text in self._valid_texts(output)]

    def closed_by_budget(self, output: Any) -> list[bool]:
        """For each row of `output`, whether `max_new_tokens` narrowed its choice of tokens."""
        return [ending.closed_by_budget for ending in self._endings(output)]

    def _batch(self, ids: Tokens, width: int) -> Batch:
        """The batch that `ids` continue or start, moved to their rows."""
        if (call := _running_call()) is not None and (self._call and self._call()) is not call:
            self._call = weakref.ref(call)
            self.reset()
        batch, length = self._running.get(width), self._prompt_length
        # Starting afresh at every first step keeps a reused processor's memory bounded.
        if (
            batch is None
            or ids.shape[1] == batch.prompts.shape[1]
            or not batch.move(ids, is_sure=length is not None)
        ):
            starts = self._starts.within(width)
            batch = self._running[width] = Batch(starts, ids[:, :length])
            batch.move(ids)
            self._earlier.appendleft((starts, batch.prompts))
        self._latest = batch
        return batch

    def _endings(self, output: Any) -> list[Ending]:
        rows = np.atleast_2d(_as_tokens(getattr(output, "sequences", output)))
        for batch in filter(None, chain([self._latest], starmap(Batch, self._earlier))):
            if (endings := batch.endings(rows)) is not None:
                return endings
        raise NoValidOutput(
            "the rows do not begin with prompts that this processor has seen; pass it in "
            "generate()'s logits_processor, and give it the whole output, prompts included"
        )

    def _valid_texts(self, output: Any) -> list[tuple[Constraint, str]]:
        endings, texts = self._endings(output), []
        for row, ending in enumerate(endings):
            text = ending.text.decode(errors="replace")
            constraint = self._constraints[row * len(self._constraints) // len(endings)]
            if ending.fault is not None:
                message = f"row {row} is not valid: {ending.fault}, after {brief(text)}"
                if ending.is_cut_short:
                    message += "; give the processor generate()'s max_new_tokens to close in time"
                raise NoValidOutput(message, constraint._why(ending.text))
            if ending.is_cut_short:
                warnings.warn(
                    f"row {row} is valid, but was cut short before the model ended it", stacklevel=3
                )
            texts.append((constraint, text))
        return texts


def _running_call() -> object:
    """An object that only the outermost running `generate()` has, or None in another loop.

    By its tokens alone, a prompt that extends the last one looks like assisted decoding, and
    transformers has no public signal for the start of a call.
    """
    frame, outermost = inspect.currentframe(), None
    while frame is not None:
        if (
            frame.f_code.co_name == "generate"
            and frame.f_globals.get("__name__") == _GENERATE_MODULE
        ):
            outermost = frame
        frame = frame.f_back
    return outermost and outermost.f_locals.get("prepared_logits_processor")


def _as_tokens(ids: Any) -> Tokens:
    array = ids.cpu().numpy() if isinstance(ids, torch.Tensor) else np.asarray(ids)
    if array.ndim not in (1, 2) or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(
            "expected the token ids that generate() returns; for a text, such as a pipeline's, "
            "use the constraint's own parse()"
        )
    return array.astype(np.int64, copy=False)
