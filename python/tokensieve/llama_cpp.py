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

from ._constraints import as_constraint, compile
from ._display import brief
from ._errors import CapabilityError, Error, NoValidOutput
from ._extras import needs_extra
from ._hosts.guard import completes
from ._masking import apply_mask
from ._native import Matcher
from ._vocabulary import Vocabulary

with needs_extra("tokensieve.llama_cpp", "llama-cpp"):
    import llama_cpp

__all__ = ["LogitsProcessor"]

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
        self._mask = self._vocab.new_mask()
        self._matcher: Matcher | None = None
        self._seen = b""
        self._written: list[int] = []
        # The end token that the constraint names as its last, if it may come next.
        self._closer: int | None = None
        self._failure: BaseException | None = None

    def __call__(
        self, input_ids: NDArray[np.intc], scores: NDArray[np.single]
    ) -> NDArray[np.single]:
        """Masks `scores` in place, and returns them."""
        try:
            matcher = self._follow(input_ids)
            matcher.fill_mask(self._mask)
            apply_mask(scores, self._mask)
            self._closer = None if matcher.is_complete else self._keep_closer(matcher, scores)
            if not scores.max() > -np.inf:
                raise NoValidOutput(
                    f"after {brief(self._text())}, another logits processor banned every token "
                    "that could follow, or the constraint needs an end token before its own end"
                )
        # Ctrl-C would be swallowed too.
        except BaseException as failure:
            self._failure = self._failure or failure
            scores[:] = -np.inf
            scores[self._vocab.eos_token_ids[0]] = 0
        return scores

    def __enter__(self) -> "LogitsProcessor":
        self._matcher = None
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
        self._check()
        # Whatever comes next is a new prompt, even if it extends this one by a token.
        self._seen = b""
        text, is_cut = (output, False) if isinstance(output, str) else _reply(output)
        # The library's text leaves out the special tokens that a constraint names.
        if self._text(special=False) == text.encode():
            closer = (
                b"" if is_cut or self._closer is None else self._vocab.token_bytes(self._closer)
            )
            text = (self._text() + closer).decode()
        if is_cut and not self._constraint.matches(text):
            raise NoValidOutput(
                f"generation was cut short after {brief(text)}; give the call and the processor "
                "the same max_tokens"
            )
        return self._constraint.parse(text)

    def _check(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure
        if self._matcher is None:
            raise Error(
                "the processor was never called, so nothing was constrained; pass it in "
                "logits_processor, and leave out logit_bias, with which llama-cpp-python drops it"
            )

    def _follow(self, input_ids: NDArray[np.intc]) -> Matcher:
        """The matcher after `input_ids`, which add a token to the last step's or else are new."""
        before, self._seen = self._seen, input_ids.tobytes()
        if self._matcher is None or not before or input_ids[:-1].tobytes() != before:
            self._matcher, self._written = None, []
            budget = min(self._max_tokens, max(self._context - len(input_ids), 0))
            self._matcher = self._index.matcher(budget)
        elif self._matcher.advance(token := int(input_ids[-1])):
            self._written.append(token)
        else:
            raise NoValidOutput(
                f"token {token}, which the constraint forbids, was put after {brief(self._text())}"
            )
        return self._matcher

    def _keep_closer(self, matcher: Matcher, scores: NDArray[np.single]) -> int | None:
        """Bans end tokens in an incomplete text, but for the likeliest that would complete it.

        The library stops at any of them, and does not say at which.
        """
        named = {end: scores[end] for end in self._vocab.eos_token_ids if scores[end] > -np.inf}
        closers = (end for end in named if completes(matcher, end))
        closer = max(closers, key=named.__getitem__, default=None)
        for end in named.keys() - {closer}:
            scores[end] = -np.inf
        return closer

    def _text(self, special: bool = True) -> bytes:
        vocab = self._vocab
        tokens = (token for token in self._written if token not in vocab.eos_token_ids)
        return b"".join(vocab.token_bytes(t) for t in tokens if special or vocab.is_text(t))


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
