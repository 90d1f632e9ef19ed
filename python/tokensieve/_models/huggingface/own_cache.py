"""Running any model one sequence at a time, on the cache that the model itself keeps."""

import copy
import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from transformers.modeling_outputs import BaseModelOutput

from ..seq import Seq
from .copies import shallow_copy
from .device import input_device, send
from .hooks import HookWatcher
from .positions import positions_of

_CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")
_MOST_KEPT = 64

_State = dict[str, Any]
"""The arguments with which the model goes on from a sequence."""


class OwnCache:
    """A model that remembers only the sequences of its last call, and reads any other afresh."""

    def __init__(self, model: Any, hooks: HookWatcher) -> None:
        self.bind(model, hooks)
        self.positions = positions_of(model)
        self._states: dict[Seq, _State] = {}
        self.keeps_state = True
        self.steps_singly = False
        """Whether the model goes on from its cache by only one token a pass, as Mamba does."""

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
        self._parameters = inspect.signature(self.network.forward).parameters
        # PEFT's learned prompts would be put before each token, though the cache has them already.
        if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
            self._resumed = self.network.base_model

    def clear(self) -> None:
        self._states = {}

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

        states, self._states = self._states, {}
        bases = [self._base(run, states) for run in runs]
        uses = Counter(bases)
        rows: dict[Seq, torch.Tensor] = {}
        for run, base in zip(runs, bases, strict=True):
            uses[base] -= 1
            state = states.get(base, {})
            logits, state = self._run(run, base, copy.deepcopy(state) if uses[base] else state)
            rows.update(zip(run, logits, strict=True))
            if state and len(self._states) < _MOST_KEPT:
                self._states[run[-1]] = state
        return torch.stack([rows[seq] for seq in seqs])

    def _alike(self, seq: Seq) -> Iterator[Seq]:
        """`seq`, and those of its ancestors whose tokens the model reads as it does in `seq`."""
        stage = self.positions.stage
        own = stage(len(seq))
        return takewhile(lambda node: stage(len(node)) == own, seq._lineage())

    def _base(self, run: list[Seq], states: dict[Seq, _State]) -> Seq:
        """The longest remembered sequence that the run can go on from."""
        earlier = (node for node in self._alike(run[0]) if node is not run[0])
        return next((node for node in earlier if node in states), Seq())

    def _run(self, run: list[Seq], base: Seq, state: _State) -> tuple[torch.Tensor, _State]:
        if not (state and self.steps_singly):
            return self._pass(run, base, state)
        rows = {}
        for node in [*takewhile(lambda node: node is not base, run[-1]._lineage())][::-1]:
            (rows[node],), state = self._pass([node], node.prefix(len(node) - 1), state)
        return torch.stack([rows[node] for node in run]), state

    def _pass(self, run: list[Seq], base: Seq, state: _State) -> tuple[torch.Tensor, _State]:
        leaf, device = run[-1], input_device(self.network)
        keeps_state = self.keeps_state and not self.positions.is_unstable(len(leaf))
        tokens = np.array([leaf.tokens], np.int64)
        split = self._input_length(leaf)
        inputs = {**state, "use_cache": keeps_state, "return_dict": True}
        own = "decoder_input_ids" if self.decoder_start else "input_ids"
        inputs[own] = send(tokens[:, max(split, len(base)) :], device)
        if self.decoder_start and not state:
            inputs["input_ids"] = send(tokens[:, :split], device)
        if "logits_to_keep" in self._parameters:
            inputs["logits_to_keep"] = len(leaf) - len(run[0]) + 1

        output = (self._resumed if state else self.network)(**inputs)
        logits = output.logits[0, send([len(n) - len(leaf) - 1 for n in run], device)]
        name = next((name for name in _CACHE_NAMES if name in set(output)), None)
        if name is None or not keeps_state:
            return logits, {}
        state = {name: output[name]}
        if self.decoder_start:
            state["encoder_outputs"] = BaseModelOutput(output.encoder_last_hidden_state)
        return logits, state
