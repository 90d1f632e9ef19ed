"""Running any model one sequence at a time, on the cache that the model itself keeps."""

import copy
import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from typing import Any

import numpy as np
import torch
from transformers.modeling_outputs import BaseModelOutput

from ..driver import MOST_AHEAD
from ..seq import Seq
from .copies import shallow_copy
from .device import input_device, send
from .hooks import HookWatcher
from .internals import recurrent_states
from .positions import positions_of
from .tiles import use_tiles

_CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")
_MOST_KEPT = 64


@dataclass(frozen=True)
class Pace:
    """How a model goes on from its cache."""

    rewinds: bool
    """Whether the cache can drop tokens that it has just read."""
    most: int | None = None
    """The most tokens in a pass, if there is a limit. A cache that rewinds then records all."""
    needs_positions: bool = False
    """Whether the model must be told where it is, as Bamba must."""


PACES = (Pace(True), Pace(True, MOST_AHEAD), Pace(True, None, True), Pace(False), Pace(False, 1))
"""The best first. Mamba's scan ignores the cache, but not for the tokens that it records."""


@dataclass
class _State:
    """What the model has read."""

    seq: Seq = field(default_factory=Seq)
    inputs: dict[str, Any] = field(default_factory=dict)
    """The arguments with which it goes on."""
    spare: int = 0
    """How many of the last tokens can be dropped."""
    offsets: list[Any] = field(default_factory=list)
    """How far images have shifted the positions, which some models keep in their modules."""
    first: "_State | None" = None
    """A copy from the end of the prompt, for a sequence that goes back further than `spare`."""


class OwnCache:
    """A model that remembers only the sequences of its last call, and reads any other afresh."""

    def __init__(self, model: Any, hooks: HookWatcher) -> None:
        self.bind(model, hooks)
        self.positions = positions_of(model)
        self._states: dict[Seq, _State] = {}
        """For each sequence to go on from, a state that is at it or can go back to it."""
        self.pace: Pace | None = None
        """None if nothing is cached."""

        # An encoder-decoder's sequence is its input, then these tokens, then its output.
        self.decoder_start: list[int] = []
        if model.config.is_encoder_decoder:
            settings = model.generation_config
            start = settings.decoder_start_token_id
            start = settings.bos_token_id if start is None else start
            self.decoder_start = [t for t in (start, settings.forced_bos_token_id) if t is not None]

    def bind(self, model: Any, hooks: HookWatcher) -> None:
        """Takes up the attributes and hooks that `model` has now."""
        self.network = self._resumed = shallow_copy(model, hooks)
        use_tiles(self.network)
        self._shifted = [each for each in self.network.modules() if hasattr(each, "rope_deltas")]
        self._parameters = inspect.signature(self.network.forward).parameters
        # PEFT's learned prompts would be put before each token, though the cache has them already.
        if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
            self._resumed = self.network.base_model

    def clear(self) -> None:
        self._states = {}

    def can_rewind(self, seq: Seq) -> bool:
        """Whether tokens that follow `seq` in the next call can be dropped again."""
        return bool(self.pace and self.pace.rewinds and self._base(seq, self._states))

    def heeds_state(self, seq: Seq) -> bool:
        """Whether a pass over several tokens after `seq` reads what recurrent layers have cached.

        To ignore it may change the logits of a short sequence by no more than rounding does.
        """
        self.clear()
        self.logits([seq])
        (cache, *_) = self._states[seq].inputs.values()
        states = recurrent_states(cache)
        for state in states:
            state.fill_(torch.nan)
        is_heeded = not states or bool(self.logits([seq.extend(seq[-2:])]).isnan().any())
        self.clear()
        return is_heeded

    def room(self, seq: Seq) -> int | None:
        """How many tokens can follow `seq`, if there is a limit. Negative if it is too long."""
        if (context := self.positions.context) is None:
            return None
        encoded = self._input_length(seq)
        return -1 if encoded > context else context - (len(seq) - encoded)

    def _input_length(self, tokens: Sequence[int]) -> int:
        """How many of `tokens` go to an encoder."""
        if not self.decoder_start:
            return 0
        start, tokens = self.decoder_start, list(tokens)
        if start[0] not in tokens[1:]:
            raise ValueError("an encoder-decoder's sequence must begin with a prompt from chat()")
        at = tokens.index(start[0], 1)
        # BART's input ends with the very token that starts its output.
        return at + (tokens[at + 1 : at + 1 + len(start)] == start)

    def logits(self, seqs: Sequence[Seq]) -> torch.Tensor:
        """The logits after each of `seqs`."""
        runs, pending = [], dict.fromkeys(seqs)
        for leaf in sorted(pending, key=len, reverse=True):
            if leaf in pending:
                runs.append([node for node in self._alike(leaf) if node in pending][::-1])
                for node in runs[-1]:
                    del pending[node]

        old, self._states = self._states, {}
        bases = [self._base(run[0], old) for run in runs]
        uses = Counter(old[base].seq for base in bases if base)
        rows: dict[Seq, torch.Tensor] = {}
        for number, (run, base) in enumerate(zip(runs, bases, strict=True)):
            state = old.get(base, _State())
            uses[state.seq] -= 1
            if len(nearer := self._base(run[0], self._states)) > len(base):
                base, state = nearer, _copied(self._states[nearer])
            elif base and (uses[state.seq] > 0 or state.first is None):
                state = _copied(state)
            rows |= self._run(run, base, state)
            if state.first and number < _MOST_KEPT:
                self._states[state.first.seq] = state.first
                self._states |= dict.fromkeys(islice(state.seq._lineage(), state.spare + 1), state)
        return torch.stack([rows[seq] for seq in seqs])

    def _alike(self, seq: Seq) -> Iterator[Seq]:
        """`seq`, and those of its ancestors whose tokens the model reads as it does in `seq`."""
        stage = self.positions.stage
        own = stage(len(seq))
        return takewhile(lambda node: stage(len(node)) == own, seq._lineage())

    def _base(self, seq: Seq, states: dict[Seq, _State]) -> Seq:
        """The longest remembered sequence that `seq` can go on from."""
        earlier = islice(self._alike(seq), 1, None) if states else ()
        return next((node for node in earlier if node in states), Seq())

    def _run(self, run: list[Seq], base: Seq, state: _State) -> dict[Seq, torch.Tensor]:
        """The logits after each of `run`. `state` goes back to `base`, and on to the last one."""
        leaf, rows = run[-1], dict[Seq, torch.Tensor]()
        pace = None if self.positions.is_unstable(len(leaf)) else self.pace
        if pace is None:
            return self._pass(run, state, False)
        if not base:
            # The model makes its cache in this pass, too late for it to record anything.
            is_split = pace.rewinds and len(leaf) - len(run[0]) <= MOST_AHEAD
            rows = self._pass(run[:1] if is_split else run, state, True)
            if not state.inputs:
                raise NotImplementedError("it gives no cache")
            base, state.first = state.seq, replace(state, inputs=copy.deepcopy(state.inputs))
        while base is not leaf:
            end = leaf.prefix(min(len(leaf), len(base) + (pace.most or len(leaf))))
            if pace.rewinds:
                trial = max(len(end) - max(len(run[0]), len(base)), 0)
                spare = len(end) - len(base) if pace.most else min(trial, MOST_AHEAD)
                _rewind(state, base, spare)
                # Mamba overwrites the state from before a pass, so the first token must stay.
                state.spare = min(spare, len(end) - len(base) - 1)
            wanted = (node for node in run if len(base) < len(node) < len(end))
            rows |= self._pass([*wanted, end], state, True)
            base = end
        return {node: rows[node] for node in run}

    def _pass(self, run: list[Seq], state: _State, keeps: bool) -> dict[Seq, torch.Tensor]:
        leaf, device = run[-1], input_device(self.network)
        tokens = np.array([leaf.tokens], np.int64)
        split, is_first = self._input_length(leaf), not state.inputs
        inputs = {**state.inputs, "use_cache": keeps, "return_dict": True}
        own = "decoder_input_ids" if self.decoder_start else "input_ids"
        inputs[own] = send(tokens[:, max(split, len(state.seq)) :], device)
        if self.decoder_start and is_first:
            inputs["input_ids"] = send(tokens[:, :split], device)
        if leaf._images is not None and is_first:
            inputs |= leaf._images.inputs(tokens, device, self.network.dtype)
        if self.pace and self.pace.needs_positions and not is_first:
            inputs["position_ids"] = send([range(len(state.seq), len(leaf))], device)
        if "logits_to_keep" in self._parameters:
            inputs["logits_to_keep"] = len(leaf) - len(run[0]) + 1
        for at, module in enumerate(self._shifted):
            module.rope_deltas = None if is_first else state.offsets[at]

        output = (self.network if is_first else self._resumed)(**inputs)
        logits = output.logits[0, send([len(n) - len(leaf) - 1 for n in run], output.logits.device)]
        name = next((name for name in _CACHE_NAMES if name in set(output)), None)
        if keeps and name is not None:
            state.seq, state.inputs = leaf, {name: output[name]}
            state.offsets = [module.rope_deltas for module in self._shifted]
            if self.decoder_start:
                state.inputs["encoder_outputs"] = BaseModelOutput(output.encoder_last_hidden_state)
        return dict(zip(run, logits, strict=True))


def _copied(state: _State) -> _State:
    return replace(state, inputs=copy.deepcopy(state.inputs), first=state.first or state)


def _rewind(state: _State, base: Seq, spare: int) -> None:
    """Takes `state` back to `base`, and has it record the last `spare` tokens of the next pass."""
    cache = next(iter(state.inputs.values()))
    if len(state.seq) > len(base):
        cache.crop(len(base) - len(state.seq))
    # Layers that slide or recur keep their past from now on, until `crop` drops what is too old.
    if hasattr(cache, "activate_past_recording"):
        cache.activate_past_recording(recurrent_states_to_keep=spare)
        cache.crop(0)
    state.seq = base
