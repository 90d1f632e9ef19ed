"""The logits processor for llama-cpp-python.

That library prints an exception from a processor and goes on without the constraint. So a failure
here forces the end token, and is raised once the generation is over.
"""

import ctypes
import operator
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .._constraints import as_constraint, compile
from .._display import brief
from .._errors import CapabilityError, Error, NoValidOutput
from .._extras import needs_extra
from .._vocabulary import Vocabulary
from .batch import BLOCKED, Batch, Tokens
from .guard import Guard

with needs_extra("tokensieve.llama_cpp", "llama-cpp"):
    import llama_cpp

# llama-cpp-python turns tokens into text through a buffer of this size, and garbles longer ones.
_LONGEST_TOKEN = 32

_VOCABULARIES: WeakKeyDictionary[Any, Vocabulary] = WeakKeyDictionary()


class LogitsProcessor:
    """Makes `llm(..., logits_processor=[this])`, or a chat completion, obey a constraint.

    `constraint` is a constraint, a schema dict or a type, and `llm` a `llama_cpp.Llama`. Give
    `max_tokens` the same value as the call has, and the text closes validly in time.

    A failure ends the generation. `parse` raises it, and so does the end of a `with` block around
    the call. A processor can be reused, by one call at a time.
    """

    __module__ = "tokensieve.llama_cpp"

    def __init__(self, constraint: Any, llm: Any, max_tokens: int | None = None) -> None:
        if not isinstance(llm, llama_cpp.Llama):
            raise TypeError(f"expected a llama_cpp.Llama, not {type(llm).__name__}")
        if llm.draft_model is not None:
            raise CapabilityError(
                "llama-cpp-python does not tell a processor which draft tokens were accepted; "
                "load the model without draft_model"
            )
        if llm not in _VOCABULARIES:
            _VOCABULARIES[llm] = _vocabulary(llm)
        self._vocab = _VOCABULARIES[llm]
        self._constraint = as_constraint(constraint)
        self._index = compile(self._constraint, self._vocab)
        self._context: int = llm.n_ctx()
        # As in the library, zero or less means no limit.
        self._max_tokens = max(operator.index(max_tokens or 0), 0) or self._context
        # A budget that is too small is refused here, where an exception still gets through.
        self._index.matcher(self._max_tokens)
        self._batch: Batch | None = None
        self._is_parsed = False
        # The end token that the constraint names as its last, if it may come next.
        self._closer: list[int] = []
        self._failure: BaseException | None = None

    def __call__(
        self, input_ids: NDArray[np.intc], scores: NDArray[np.single]
    ) -> NDArray[np.single]:
        """Masks `scores` in place, and returns them."""
        try:
            self._step(input_ids[None], scores)
        # Ctrl-C would be swallowed too.
        except BaseException as failure:
            self._failure = self._failure or failure
            scores[:] = -np.inf
            scores[self._vocab.eos_token_ids[0]] = 0
        return scores

    def __enter__(self) -> "LogitsProcessor":
        self._batch = None
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self._check()
        self._failure = None

    def parse(self, output: Mapping[str, Any] | str) -> Any:
        """The value of a completion or a chat completion, or of a stream's joined text.

        Raises what went wrong during the generation, or else `NoValidOutput` if the text does not
        match.
        """
        batch = self._check()
        self._is_parsed = True
        text, is_cut = (output, False) if isinstance(output, str) else _reply(output)
        # The library's text leaves out the special tokens that a constraint names.
        tokens, vocab = _written(batch), self._vocab
        if b"".join(map(vocab.token_bytes, filter(vocab.is_text, tokens))) == text.encode():
            text = batch.ending(tokens if is_cut else tokens + self._closer).text.decode()
        if is_cut and not self._constraint.matches(text):
            raise NoValidOutput(
                f"generation was cut short after {brief(text)}; give the call and the processor "
                "the same max_tokens"
            )
        return self._constraint.parse(text)

    def _check(self) -> Batch:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure
        if self._batch is None:
            raise Error(
                "the processor was never called, so nothing was constrained; pass it in "
                "logits_processor, and leave out logit_bias, with which llama-cpp-python drops it"
            )
        return self._batch

    def _step(self, ids: Tokens, scores: NDArray[np.single]) -> None:
        # After `parse` comes a new prompt, even if it extends the last one by a token.
        if self._batch is None or self._is_parsed or not self._batch.step(ids):
            self._batch, self._is_parsed = None, False
            budget = min(self._max_tokens, max(self._context - ids.shape[1], 0))
            self._batch = Batch([Guard(self._index, max_tokens=budget)], ids)
        [guard] = self._batch.guards
        if self._batch.mask(scores[None]) or guard.failure:
            text = self._batch.ending(_written(self._batch)).text
            raise NoValidOutput(f"{guard.failure or BLOCKED}, after {brief(text)}")
        # The library does not say at which end token it stopped, so only the likeliest stays.
        named = [] if guard.matcher.is_complete else [e for e in guard.stops if scores[e] > -np.inf]
        named.sort(key=scores.__getitem__)
        scores[named[:-1]], self._closer = -np.inf, named[-1:]


def _written(batch: Batch) -> list[int]:
    return list(map(int, batch.ids[0, batch.prompts.shape[1] :]))


def _reply(output: object) -> tuple[str, bool]:
    """A completion's text, and whether it ended for its length."""
    match output:
        case {"choices": [{"text": str(text)} | {"message": {"content": str(text)}} as choice]}:
            return text, choice["finish_reason"] == "length"
    raise TypeError(
        f"expected a completion with text, or a stream's joined text, not {brief(output)}"
    )


def _vocabulary(llm: Any) -> Vocabulary:
    """Asks the loaded model, since which tokens end a text depends on llama.cpp's version."""
    vocab, count = llama_cpp.llama_model_get_vocab(llm.model), llm.n_vocab()
    buffer = ctypes.create_string_buffer(_LONGEST_TOKEN)

    def piece(token: int, special: bool) -> bytes:
        length = llama_cpp.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, special)
        return buffer.raw[: max(length, 0)]

    texts = [piece(token, False) for token in range(count)]
    special = [token for token, text in enumerate(texts) if not text]
    for token in special:
        texts[token] = piece(token, True)
    ends = [token for token in range(count) if llama_cpp.llama_vocab_is_eog(vocab, token)]
    return Vocabulary(texts, ends, special)
