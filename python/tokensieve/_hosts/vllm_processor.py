"""A logits processor for vLLM's public interface."""

import inspect
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.worker.gpu.sample import logits_processor

from .._constraints.json_text import to_json
from .._display import brief
from .._errors import Error
from .._masking import apply_mask
from .._masking.bits import allow_only, allows
from .guard import Guard, log
from .seams import Mismatch, check_subclass
from .sources import READERS, Source, cache_for

_PREFIX = "tokensieve_"
_KINDS = [kind for kind in READERS if kind != "json_object"]


@dataclass
class _Request:
    # None if the constraint did not compile, or the output has left it.
    guard: Guard | None
    # A processor cannot end a request with an error, and a stop token would pass a broken text off
    # as whole. So a failed request gets only this token, until vLLM ends it for its length.
    filler: int
    # How many tokens of the output the guard has seen.
    seen: int = 0

    def last_resort(self, row: NDArray[np.int32]) -> int:
        """A stop token that the mask allows, as with vLLM's own backends, or else the filler."""
        stops = () if self.guard is None else self.guard.stops
        return min((stop for stop in stops if allows(row, stop)), default=self.filler)


class LogitsProcessor(logits_processor.LogitsProcessor):
    """Enforces the constraint in a request's `extra_args`, such as `{"tokensieve_regex": "a+"}`."""

    __module__ = "tokensieve.vllm"

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        tokenizer = cached_tokenizer_from_config(model_config=vllm_config.model_config)
        if tokenizer is None:
            raise Error("tokensieve needs the tokenizer; leave out skip_tokenizer_init")
        self._cache = cache_for(tokenizer, req_states.vocab_size)
        self._states = req_states
        self._requests: dict[int, _Request] = {}
        vocab = self._cache.vocab
        # Tokens without text come first.
        self._fillers = sorted(range(vocab.size), key=vocab.is_text)

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """Raises `ValueError` for a bad constraint, before the request is admitted."""
        try:
            if (source := _source(sampling_params)) is not None:
                source.read()
        except (Error, TypeError) as error:
            raise ValueError(str(error)) from error

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Gives a slot to a new or resumed request. Returns whether it has a constraint."""
        self._requests.pop(req_idx, None)
        stops = sampling_params.all_stop_token_ids
        try:
            if (source := _source(sampling_params)) is None:
                return False
            guard = Guard(source.compile(self._cache), stops)
        # Anything that is raised here stops the engine.
        except Exception as error:
            log.error("tokensieve cannot compile a request's constraint: %s", error)
            guard = None
        filler = next((token for token in self._fillers if token not in stops), 0)
        self._requests[req_idx] = _Request(guard, filler)
        return True

    def apply(self, logits: Any, ctx: Any) -> Any:
        """Masks the rows of constrained requests in place."""
        if self._requests.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return logits
        positions, inputs = ctx.pos.tolist(), ctx.input_ids.tolist()
        rows: dict[int, list[int]] = {}
        for row, slot in enumerate(ctx.expanded_idx_mapping.tolist()):
            # What is sampled part-way through a prefill is thrown away.
            if slot in self._requests and positions[row] + 1 >= self._states.prefill_len.np[slot]:
                rows.setdefault(slot, []).append(row)

        mask = self._cache.vocab.new_mask(len(logits))
        mask.fill(-1)
        for slot, (first, *later) in rows.items():
            self._catch_up(slot, positions[first], inputs[first])
            drafts = [inputs[row] for row in later]
            _fill(self._requests[slot], [mask[row] for row in (first, *later)], drafts)
        apply_mask(logits, mask)

        # Bans such as `min_tokens` come first. From a row with nothing left, vLLM samples any id.
        is_empty = logits.amax(dim=1).isneginf().tolist()
        for slot, own in rows.items():
            for row in filter(is_empty.__getitem__, own):
                logits[row, self._requests[slot].last_resort(mask[row])] = 0
        return logits

    def _catch_up(self, slot: int, position: int, token: int) -> None:
        """Follows the output as far as `token`, which is at `position` of the sequence."""
        request = self._requests[slot]
        start = int(self._states.prompt_len.np[slot]) + request.seen
        if request.guard is None or start > position:
            return
        new = [token]
        if start < position:
            new = self._states.all_token_ids.gpu[slot, start : position + 1].tolist()
        request.seen += len(new)
        if not request.guard.accept(new):
            if request.guard.failure is None:
                log.error("tokensieve cannot go on with a request: it took a masked token")
            request.guard = None


def check_seams() -> None:
    check_subclass(LogitsProcessor, logits_processor.LogitsProcessor)
    read = {"idx_mapping_np", "expanded_idx_mapping", "pos", "input_ids"}
    if missing := read.difference(inspect.signature(logits_processor.LogitsContext).parameters):
        raise Mismatch(f"LogitsContext lacks {', '.join(sorted(missing))}")


def _fill(request: _Request, rows: list[NDArray[np.int32]], drafts: list[int]) -> None:
    """Fills a request's first row, and one more after each draft token."""
    filled = 0
    if request.guard is not None and request.guard.fill(rows[0]):
        filled, ahead = 1, request.guard.fork()
        for row, draft in zip(rows[1:], drafts, strict=True):
            if not (ahead.accept([draft]) and ahead.fill(row)):
                break
            filled += 1
    # These rows follow a failure, or else a masked draft, and then they are never used.
    for row in rows[filled:]:
        allow_only(row, [request.filler])


def _source(sampling_params: Any) -> Source | None:
    arguments = sampling_params.extra_args or {}
    names = [name for name in arguments if name.startswith(_PREFIX)]
    if not names:
        return None
    kind, value = names[0].removeprefix(_PREFIX), arguments[names[0]]
    if len(names) > 1 or kind not in _KINDS:
        known = ", ".join(_PREFIX + kind for kind in _KINDS)
        raise ValueError(f"give exactly one of {known}, not {brief(names)}")
    if sampling_params.structured_outputs is not None:
        raise ValueError(f"{names[0]} cannot be combined with structured_outputs")
    if isinstance(value, str):
        return Source(kind, value)
    if kind == "choice":
        return Source(kind, json.dumps(value))
    if kind in ("json", "structural_tag") and isinstance(value, dict):
        return Source(kind, to_json(value))
    raise ValueError(f"{names[0]} must be a string, not {brief(value)}")
