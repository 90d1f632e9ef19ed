"""A logits processor for vLLM's public interface."""

import inspect
import json
from typing import Any

from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.worker.gpu.sample import logits_processor

from ..._constraints import Regex, compile
from ..._constraints.json_text import to_json
from ..._display import brief
from ..._errors import Error
from ..guard import Guard, mask_rows
from ..seams import Mismatch, check_subclass
from ..serving import ServerCache, for_clients, read_request

_PREFIX = "tokensieve_"
_KINDS = ("json", "regex", "grammar", "choice", "structural_tag")


class LogitsProcessor(logits_processor.LogitsProcessor):
    """Enforces the constraint in a request's `extra_args`, such as `{"tokensieve_regex": "a+"}`."""

    __module__ = "tokensieve.vllm"

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        tokenizer = cached_tokenizer_from_config(model_config=vllm_config.model_config)
        if tokenizer is None:
            raise Error("tokensieve needs the tokenizer; leave out skip_tokenizer_init")
        self._cache = ServerCache(tokenizer, req_states.vocab_size)
        self._states = req_states
        # By slot: a request's guard, and how many tokens of the output that has seen.
        self._guards: dict[int, Guard] = {}
        self._seen: dict[int, int] = {}
        vocab = self._cache.vocab
        self._stand_in = compile(Regex(""), vocab)
        # Tokens without text come first.
        self._fillers = sorted(range(vocab.size), key=vocab.is_text)

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """Raises `ValueError` for a bad constraint, before the request is admitted."""
        try:
            if wanted := _wanted(sampling_params):
                read_request(*wanted)
        except (Error, TypeError) as error:
            raise ValueError(for_clients(error)) from error

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Gives a slot to a new or resumed request. Returns whether it has a constraint."""
        self._guards.pop(req_idx, None)
        stops = sampling_params.all_stop_token_ids
        try:
            if not (wanted := _wanted(sampling_params)):
                return False
            guard = self._cache.guard(*wanted, stops)
        # Anything that is raised here stops the engine.
        except Exception as error:
            guard = Guard(self._stand_in)
            guard.fail(error)
        # A processor cannot end a request with an error, and a stop token would pass a broken text
        # off as whole. So a failed request gets only this token, until vLLM ends it for its length.
        guard.filler = next((token for token in self._fillers if token not in stops), 0)
        self._guards[req_idx], self._seen[req_idx] = guard, 0
        return True

    def apply(self, logits: Any, ctx: Any) -> Any:
        """Masks the rows of constrained requests in place."""
        if self._guards.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return logits
        columns = ctx.expanded_idx_mapping.tolist(), ctx.pos.tolist(), ctx.input_ids.tolist()
        latest: dict[int, Guard] = {}
        guards = []
        for slot, position, token in zip(*columns, strict=True):
            # A request's further rows each follow a draft token.
            if slot in latest:
                latest[slot] = latest[slot].branch(token)
            # What is sampled part-way through a prefill is thrown away.
            elif slot in self._guards and position + 1 >= self._states.prefill_len.np[slot]:
                latest[slot] = self._caught_up(slot, position, token)
            guards.append(latest.get(slot))
        mask_rows(logits, guards, self._cache.vocab.new_mask(len(logits)))
        return logits

    def _caught_up(self, slot: int, position: int, token: int) -> Guard:
        """The guard of `slot`, after the output as far as `token`, which is at `position`."""
        start = int(self._states.prompt_len.np[slot]) + self._seen[slot]
        new = [token] if start == position else []
        if start < position:
            new = self._states.all_token_ids.gpu[slot, start : position + 1].tolist()
        self._seen[slot] += len(new)
        self._guards[slot].follow(new)
        return self._guards[slot]


def check_seams() -> None:
    check_subclass(LogitsProcessor, logits_processor.LogitsProcessor)
    read = {"idx_mapping_np", "expanded_idx_mapping", "pos", "input_ids"}
    if missing := read.difference(inspect.signature(logits_processor.LogitsContext).parameters):
        raise Mismatch(f"LogitsContext lacks {', '.join(sorted(missing))}")


def _wanted(sampling_params: Any) -> tuple[str, str] | None:
    """The text and the kind of a request's constraint, if it has one."""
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
        return value, kind
    if kind == "choice":
        return json.dumps(value), kind
    if kind in ("json", "structural_tag") and isinstance(value, dict):
        return to_json(value), kind
    raise ValueError(f"{names[0]} must be a string, not {brief(value)}")
