"""The logits processor for MLX-LM.

That library shows a processor one sequence in each call, from some point of its prompt on. Drafts
and the sequences of a batch take turns. Each adds one token to a run that was shown before, so any
other run is a new prompt.
"""

import operator
from collections import OrderedDict
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import numpy as np

from .._constraints import as_constraint
from .._constraints.outputs import parse_output
from .._display import brief
from .._errors import Error, NoValidOutput
from .._extras import needs_extra
from .._vocabulary import EndTokens
from .batch import Batch, Ending, Tokens
from .guard import Guard
from .starts import Starts
from .vocabularies import vocabulary_of

with needs_extra("tokensieve.mlx", "mlx"):
    import mlx.core as mx
    from mlx_lm.tokenizer_utils import TokenizerWrapper

# A run is continued within a step of its batch or a round of drafts, so this is ample.
_REMEMBERED_RUNS = 16_384


class LogitsProcessor:
    """Makes `mlx_lm.generate(..., logits_processors=[this])` obey a constraint.

    `constraint` is a constraint, a schema dict or a type, and `tokenizer` the one that
    `mlx_lm.load` gave, or a `Vocabulary`. Give `max_tokens` the same value as the call has, and the
    text closes validly in time.

    A processor can be reused, and shared by the sequences of a batch.
    """

    __module__ = "tokensieve.mlx"

    def __init__(self, constraint: Any, tokenizer: Any, max_tokens: int | None = None) -> None:
        ends: EndTokens = None
        if isinstance(tokenizer, TokenizerWrapper):
            tokenizer, ends = tokenizer._tokenizer, sorted(tokenizer.eos_token_ids)
        self._constraint = as_constraint(constraint)
        # As in the library, a negative number means no limit.
        is_bounded = max_tokens is not None and operator.index(max_tokens) >= 0
        self._vocab = vocabulary_of(tokenizer, ends)
        self._starts = Starts([self._constraint], self._vocab, max_tokens if is_bounded else None)
        self._latest: Guard | None = None
        self._shown: OrderedDict[bytes, Guard] = OrderedDict()

    def __call__(self, tokens: mx.array, logits: mx.array) -> mx.array:
        """Returns `logits`, in which only the tokens that may come next are still finite."""
        if tokens.ndim != 1 or logits.size != (width := logits.shape[-1]):
            raise ValueError("expected the tokens and the logits of one sequence")
        guard = self._follow(np.array(tokens, np.int64), width)
        row = guard.vocab.new_mask()[0]
        if not guard.fill(row):
            raise guard.failure or NoValidOutput("no token can continue the text")
        # The logits stay lazy, so the model's pass is not waited for here.
        allowed: Any = np.unpackbits(row.view(np.uint8), count=width, bitorder="little")
        return mx.where(mx.array(allowed), logits, -mx.inf)

    def reset(self) -> None:
        """Makes the next prompt a new one, even if it is an earlier one and one more token."""
        self._shown.clear()

    def parse(self, output: str | Iterable[Any]) -> Any:
        """The value of the text that `generate` returned, or of all that `stream_generate` yielded.

        Raises `NoValidOutput` if it does not match.
        """
        if isinstance(output, str):
            self._start()
            return parse_output(self._constraint, self._vocab, output)
        ending = self._ending(output)
        text = ending.text.decode(errors="replace")
        if ending.fault is not None:
            fix = "; give the call and the processor the same max_tokens" * ending.is_cut_short
            why = self._constraint._why(ending.text)
            raise NoValidOutput(f"{ending.fault}, after {brief(text)}{fix}", why)
        return parse_output(self._constraint, self._vocab, text)

    def closed_by_budget(self, responses: Iterable[Any]) -> bool:
        """Whether `max_tokens` narrowed the choice of tokens in what `stream_generate` yielded.

        The library's `finish_reason` is "stop" even then, though the text may be incomplete in
        meaning.
        """
        if isinstance(responses, str):
            raise TypeError("a text does not show its tokens; pass what stream_generate yielded")
        return self._ending(responses).closed_by_budget

    def _start(self) -> Guard:
        if self._latest is None:
            raise Error("the processor was never called; pass it in logits_processors")
        return self._latest

    def _ending(self, responses: Iterable[Any]) -> Ending:
        # Reading a stream is what calls the processor.
        tokens = [int(getattr(each, "token", each)) for each in responses]
        return Batch([self._start()], np.empty((1, 0), np.int64)).ending(tokens)

    def _follow(self, ids: Tokens, width: int) -> Guard:
        """The guard of the text that `ids` continue or start."""
        digest = blake2b(ids[:-1].tobytes(), digest_size=16)
        if (parent := self._shown.get(digest.digest())) is not None:
            guard = parent.branch(int(ids[-1]))
        else:
            [self._latest] = self._starts.within(width)
            guard = self._latest.branch()
        digest.update(ids[-1:].tobytes())
        self._shown[digest.digest()] = guard
        self._shown.move_to_end(digest.digest())
        if len(self._shown) > _REMEMBERED_RUNS:
            self._shown.popitem(last=False)
        return guard
