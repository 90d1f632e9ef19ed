"""What a decoder asks of any model, answered with the four members of `Model`.

The package's own models refine these answers through a private `_driver` method.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .._errors import BudgetError
from .._formats.messages import check_text, flattened, read_chat
from .._masking import apply_mask
from .gallery import Gallery
from .literal import StandIns, Write, any_of, special_tokens
from .odds import Draw, measured
from .protocol import Floats, Message, Model, PromptLike
from .sampling import Sampling
from .seq import Seq

Masks = Callable[[], NDArray[np.int32]]
"""Gives one mask for each sequence. It is called late, when a GPU has its work queued."""

Shape = Literal["chain", "tree"]

MOST_AHEAD = 32
"""How many tokens a pass may read on trial after one sequence."""


class Driver:
    """A model, with defaults for what the protocol leaves out."""

    cache_tokens: int | None = None
    """How many tokens the model can keep cached at once."""

    longest_prompt: int | None = None
    """A longer prompt cannot fit the model's context."""

    is_slow = True
    """Whether a call takes long enough to be worth a thread of its own."""

    continues_documents = False
    """Whether a string prompt begins a document, which need not end where an answer does."""

    reads_only_text = False
    """Whether all the spellings of a text have the same next-token probabilities."""

    reads_images = False
    """Whether `encode_written` takes a gallery."""

    lifts = False
    """Whether the logits of a few tokens cost less than those of all."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.vocab = model.vocab

    def start(self, prompt: PromptLike) -> Seq:
        """The sequence that the output follows."""
        if isinstance(prompt, Seq):
            return prompt
        tokens = self._tokens(prompt)
        if self.longest_prompt is not None and len(tokens) > self.longest_prompt:
            raise _no_room(len(tokens))
        return Seq(tokens)

    def _tokens(self, prompt: str | Sequence[Message]) -> list[int]:
        if not isinstance(prompt, str):
            return self.model.chat(flattened(read_chat(prompt)), True)
        check_text(prompt)
        return self.encode(prompt)

    def encode(self, text: str) -> list[int]:
        """The tokens of a string prompt."""
        return self.vocab.encode(text)

    def encode_literal(self, text: str) -> list[int]:
        """Like `encode`, but the name of a special token is plain text."""
        return self.encode(text)

    def encode_written(self, write: Write, gallery: Gallery | None = None) -> list[int]:
        """The tokens of what a chat template writes. Only its own markers become tokens."""
        special = special_tokens(self.vocab)
        stand_ins, tokens = StandIns(special), list[int]()
        for at, text in enumerate(any_of(frozenset(special)).split(write(stand_ins))):
            tokens += [special[text]] if at % 2 else self.encode("".join(stand_ins.restored(text)))
        return tokens

    def appended(self, start: Seq, text: str) -> Seq:
        """The sequence for a prompt that goes on with `text`, which is plain text."""
        return start.extend(self.encode(text))

    def room(self, start: Seq) -> int | None:
        """How many tokens can follow `start`, if there is a limit."""
        return None

    def budget(self, start: Seq, max_tokens: int) -> int:
        """As many of `max_tokens` as the model's context has room for."""
        room = self.room(start)
        if room is not None and room < 1:
            raise _no_room(len(start))
        return max_tokens if room is None else min(max_tokens, room)

    def reads_ahead(self, seq: Seq, insists: bool = False) -> Shape | None:
        """Which continuations of `seq` are cheap to read with it, and then to abandon, if any.

        A caller that `insists` vouches for a model of which that is not known.
        """
        return "tree" if insists else None

    def cost(self, tokens: int) -> float:
        """About how long a pass over so many new tokens takes, if a pass over one takes 1."""
        return 1 + (tokens - 1) / 64

    def cached(self, seq: Seq) -> int:
        """How many of the first tokens of `seq` the model need not read again."""
        return 0

    def trim(self, needed: int) -> None:
        """Keeps a long job from filling the cache. Its prompts under way have `needed` tokens."""

    def revision(self) -> object:
        """The model's `revision`, if it has one."""
        return self._first_revision

    @cached_property
    def _first_revision(self) -> object:
        # It may be a digest of all the weights.
        return getattr(self.model, "revision", None)

    def logprobs(self, seqs: Sequence[Seq]) -> Floats:
        """The model's `logprobs`, checked for shape. The array may be the model's own."""
        rows = np.asarray(self.model.logprobs(seqs))
        if rows.shape != (len(seqs), self.vocab.size):
            raise ValueError(
                f"the model's logprobs have shape {rows.shape}, not {(len(seqs), self.vocab.size)}"
            )
        return rows

    def score(self, seqs: Sequence[Seq], tails: Sequence[Sequence[int]]) -> list[Floats]:
        return self.model.score(seqs, tails)

    def lifted(self, seqs: Sequence[Seq], tokens: NDArray[np.intp]) -> Floats:
        """Like `logprobs`, but right only for `tokens`, and only up to a constant in each row."""
        return self.logprobs(seqs)

    def draw(
        self,
        seqs: Sequence[Seq],
        masks: Masks,
        sampling: Sampling,
        uniforms: Sequence[float],
        lift: bool,
    ) -> list[Draw]:
        """An allowed next token for each sequence, or `NO_TOKEN` where all have probability 0."""
        free = self.logprobs(seqs)
        scores = free.astype(np.float64, order="C")
        apply_mask(scores, masks())
        return measured(free, scores, list(map(sampling.draw, scores, uniforms)), self.vocab)

    def settle(self) -> None:
        """Gives the draws so far their figures."""


def driver_of(model: Model) -> Driver:
    """The best driver for `model`."""
    # Asking the class leaves out proxies that forward attributes, whose `logprobs` must be called.
    own: Callable[[Model], Driver] | None = getattr(type(model), "_driver", None)
    if own is not None:
        return own(model)
    if not (hasattr(model, "vocab") and hasattr(model, "logprobs")):
        raise TypeError(
            f"expected a tokensieve model, not {type(model).__name__}: "
            "use load(name) or TransformersModel(model, tokenizer)"
        )
    return Driver(model)


def _no_room(length: int) -> BudgetError:
    return BudgetError(
        f"the prompt has {length} tokens, which leaves no room in the model's context"
    )
