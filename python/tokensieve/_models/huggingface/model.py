"""A transformers model and its tokenizer, as a `Model`."""

import operator
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from ..._vocabulary import EndTokens, Vocabulary
from ..._vocabulary.loaders import read_tokenizer, revision
from ..._vocabulary.pretrained import end_tokens_of
from ..driver import MOST_AHEAD, Driver, Masks, Shape
from ..gallery import Gallery
from ..literal import Write
from ..odds import Draw
from ..protocol import Floats, Message
from ..sampling import Sampling
from ..seq import Seq, as_seqs, prefixes
from .device import send
from .drawing import draw, lifted
from .internals import uncompiled
from .ledger import Ledger
from .prompts import Prompts
from .runner import Runner
from .tiles import cpu_cost

# Bounds the memory that full rows of logits take while long tails are scored.
_MOST_SCORED_LOGITS = 1 << 26


class TransformersModel:
    """A causal or encoder-decoder model of the transformers library, with its tokenizer.

    For a vision-language model, give its processor as `tokenizer`, and chats may then have images.
    `model` is not altered, and its weights are not copied. Later changes to it are followed.
    `cache_bytes` caps the key-value cache: by default at half of a GPU's free memory, or else at
    4 GiB. `eos_token_ids` replaces the end tokens of the tokenizer and the generation config, whose
    other settings are ignored.
    """

    __module__ = "tokensieve"

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        cache_bytes: int | None = None,
        eos_token_ids: EndTokens = None,
    ) -> None:
        # Passes vary in shape, so they use the modules inside `torch.compile`'s wrapper.
        network = uncompiled(model)
        self.processor = tokenizer if isinstance(tokenizer, transformers.ProcessorMixin) else None
        tokenizer = getattr(self.processor, "tokenizer", tokenizer)
        _check_arguments(network, tokenizer, cache_bytes)
        self.model, self.tokenizer = model, tokenizer
        self._network, self._runner = network, Runner(network, cache_bytes)
        self._ends = list(eos_token_ids) if isinstance(eos_token_ids, Iterator) else eos_token_ids
        self._config = network.config.get_text_config(decoder=True)
        self._declared_size = getattr(self._config, "vocab_size", None)
        self._vocab_key: object = None
        self._read_vocabulary()

    @property
    def vocab(self) -> Vocabulary:
        """The tokenizer's tokens, as many as the model has logits for."""
        if getattr(self._config, "vocab_size", None) != self._declared_size:
            self._follow()
        return self._vocab

    @property
    def shares_cache(self) -> bool:
        """Whether sequences share their ancestors' keys and values, and a batch takes one pass."""
        self._runner.follow()
        return self._runner.paths.longest_shared > 0

    @property
    def lifts_masks(self) -> bool:
        """Whether a narrow mask spares the output layer's other rows."""
        return self.shares_cache and self._runner.lifts

    @property
    def revision(self) -> str:
        """A digest of the present settings, weights and adapters, which keys a cache on disk."""
        return self._runner.revision()

    def logprobs(self, seqs: Sequence[Seq]) -> Floats:
        """The log-probabilities of each sequence's next token, as float32 `[len(seqs), size]`."""
        self._follow()
        return self._logprobs(seqs)

    def score(self, seqs: Sequence[Seq], tails: Sequence[Sequence[int]]) -> list[Floats]:
        """The log-probability of each token of each tail, after its sequence."""
        self._follow()
        pairs = list(zip(as_seqs(seqs), tails, strict=True))
        before = [at for seq, tail in pairs for at in prefixes(seq, tail)]
        tokens = np.array([operator.index(t) for _, tail in pairs for t in tail], np.int64)
        if len(tokens) and tokens.max() >= self.vocab.size:
            raise ValueError(f"the model has no token {tokens.max()}")
        scores = np.empty(len(tokens), np.float32)
        step = max(1, _MOST_SCORED_LOGITS // self.vocab.size)
        with torch.inference_mode():
            for part in (slice(at, at + step) for at in range(0, len(tokens), step)):
                rows = self._runner.logits(before[part]).float().log_softmax(1)
                chosen = send(tokens[part, None], rows.device)
                scores[part] = rows.gather(1, chosen)[:, 0].cpu().numpy()
        return list(np.split(scores, list(accumulate(len(tail) for _, tail in pairs)))[:-1])

    def chat(self, messages: Sequence[Message], open: bool) -> list[int]:
        """The tokens of a chat, by the tokenizer's template.

        If `open`, they continue a last message of the assistant's, or else begin its answer.
        """
        self._read_vocabulary()
        start = self._runner.paths.own.decoder_start if open else []
        return self._prompts.chat(messages, open) + start

    def clear_cache(self) -> None:
        """Frees the key-value cache."""
        self._runner.clear()

    def _follow(self) -> None:
        """Catches up with whatever has been done to the model and the tokenizer."""
        self._runner.follow(weights=True)
        self._read_vocabulary()
        self._declared_size = getattr(self._config, "vocab_size", None)

    def _read_vocabulary(self) -> None:
        width, ends = self._runner.width, self._ends
        declared = getattr(self._network.generation_config, "eos_token_id", None)
        if (key := (width, revision(self.tokenizer), repr(declared))) != self._vocab_key:
            if ends is None:
                known = end_tokens_of(self.tokenizer, self._network.generation_config)
                ends = [end for end in known if end < width]
            table = read_tokenizer(self.tokenizer)
            self._vocab = Vocabulary._from_table(table.within(width), width, ends)
            self._prompts, self._vocab_key = (
                Prompts(self.tokenizer, self._vocab, self.processor),
                key,
            )

    def _logprobs(self, seqs: Sequence[Seq]) -> Floats:
        if not (seqs := as_seqs(seqs)):
            return np.empty((0, self.vocab.size), np.float32)
        with torch.inference_mode():
            return self._runner.logits(seqs).float().log_softmax(1).cpu().numpy()

    def _driver(self) -> Driver:
        return _TransformersDriver(self)


class _TransformersDriver(Driver):
    model: TransformersModel

    def __init__(self, model: TransformersModel) -> None:
        model._follow()
        super().__init__(model)
        self._revision, self._ledger = (-1, ""), Ledger(self.vocab)
        self._runner = runner = model._runner
        # Whoever has replaced `logprobs` wants it to be called.
        self._is_fused = getattr(model.logprobs, "__func__", None) is TransformersModel.logprobs
        self.lifts = self._is_fused and runner.lifts
        own, shared = runner.paths.own, runner.paths.shared
        self.cache_tokens = shared.slots.capacity if shared else None
        self._kept = shared.slots.extent if shared else 0
        context, self._decoder_start = own.positions.context, own.decoder_start
        self.longest_prompt = context and context + len(own.decoder_start)
        self.continues_documents = not own.decoder_start
        self.reads_images = model.processor is not None

    def reads_ahead(self, seq: Seq, insists: bool = False) -> Shape | None:
        paths = self._runner.paths
        if paths.shares(seq):
            return "tree" if paths.shares(seq, MOST_AHEAD) else None
        return "chain" if paths.own.can_rewind(seq) else None

    def cost(self, tokens: int) -> float:
        return cpu_cost(tokens) if self._runner.device.type == "cpu" else super().cost(tokens)

    def encode(self, text: str) -> list[int]:
        *first, last = self.model._prompts.text(text)
        # Within an encoder's input, this token would be taken for the start of the output.
        kept = [token for token in first if token not in self._decoder_start[:1]]
        return [*kept, last, *self._decoder_start]

    def encode_literal(self, text: str) -> list[int]:
        return self.model._prompts.literally(lambda stand_ins: self.encode(stand_ins.hidden(text)))

    def encode_written(self, write: Write, gallery: Gallery | None = None) -> list[int]:
        return self.model._prompts.written(write, gallery) + self._decoder_start

    def appended(self, start: Seq, text: str) -> Seq:
        # An encoder's input ends with a marker, which the start of the output follows.
        end = len(start) - len(self._decoder_start) - bool(self._decoder_start)
        return start.prefix(end).extend([*self.vocab.encode(text), *start[end:]])

    def room(self, start: Seq) -> int | None:
        return self._runner.paths.own.room(start)

    def cached(self, seq: Seq) -> int:
        return self._runner.cached(seq)

    def trim(self, needed: int) -> None:
        self._kept = max(self._kept, 2 * needed)
        self._runner.trim(self._kept)

    def revision(self) -> object:
        # Reading all the weights takes long, so it is done again only after a change.
        self._runner.follow()
        if self._revision[0] != self._runner.changes:
            digest = self.model.revision
            self._revision = self._runner.changes, digest
        return self._revision[1]

    def logprobs(self, seqs: Sequence[Seq]) -> Floats:
        if not self._is_fused:
            return super().logprobs(seqs)
        self._follow()
        return self.model._logprobs(seqs)

    def lifted(self, seqs: Sequence[Seq], tokens: NDArray[np.intp]) -> Floats:
        self._follow()
        with torch.inference_mode():
            return lifted(self._runner, seqs, tokens)

    def draw(
        self,
        seqs: Sequence[Seq],
        masks: Masks,
        sampling: Sampling,
        uniforms: Sequence[float],
        lift: bool,
    ) -> list[Draw]:
        if not self._is_fused:
            return super().draw(seqs, masks, sampling, uniforms, lift)
        self._follow()
        runner, ledger = self._runner, self._ledger
        with torch.inference_mode():
            tokens = draw(runner, runner.device, ledger, seqs, masks, sampling, uniforms, lift)
            return ledger.draws(tokens.tolist())

    def settle(self) -> None:
        with torch.inference_mode():
            self._ledger.settle()

    def _follow(self) -> None:
        self._runner.follow()
        if self._runner.width != self.vocab.size:
            raise ValueError("the model's embeddings were resized while it was in use")


def _check_arguments(model: Any, tokenizer: Any, cache_bytes: int | None) -> None:
    if not isinstance(model, torch.nn.Module) or not hasattr(model, "config"):
        hint = "; to load one by name, use load(name)" if isinstance(model, str) else ""
        raise TypeError(f"expected a transformers model, not {type(model).__name__}{hint}")
    network: Any = model
    if not network.can_generate() or network.main_input_name != "input_ids":
        raise TypeError(
            f"{type(model).__name__} does not write text from text; load the model with "
            "AutoModelForCausalLM or AutoModelForSeq2SeqLM"
        )
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise TypeError(f"expected a transformers tokenizer, not {type(tokenizer).__name__}")
    if cache_bytes is not None and operator.index(cache_bytes) < 0:
        raise ValueError(f"cache_bytes must not be negative, but is {cache_bytes}")
