"""Running a transformers model for the command line."""

import os
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._constraints import Constraint
from .._errors import Error
from .._extras import needs_transformers
from .console import UsageError, progress

with needs_transformers("this command"):
    import torch
    import transformers

from .._integrations.transformers import LogitsProcessor
from .._vocabulary import pretrained


class Model:
    """A causal or encoder-decoder model. Its weights load only once the constraint has compiled."""

    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        self._name = name
        if name.startswith((".", "/", "~")) and not os.path.isdir(name):
            raise UsageError(f"cannot load the model {name}: there is no such folder")
        with self._reporting("load"):
            self._files = pretrained.load(name, trust_remote_code=False)
            self._config = self._files.config or transformers.AutoConfig.from_pretrained(
                name, trust_remote_code=False
            )

    def encode(self, prompt: str) -> list[int]:
        """The prompt's tokens, as a user's message if the model has a chat template."""
        tokenizer = self._files.tokenizer
        with self._reporting("write a prompt for"):
            if getattr(tokenizer, "chat_template", None):
                message = {"role": "user", "content": prompt}
                encoded = tokenizer.apply_chat_template(
                    [message], add_generation_prompt=True, return_dict=True
                )
            else:
                encoded = tokenizer(prompt)
        start = tokenizer.bos_token_id
        return list(encoded["input_ids"]) or [tokenizer.eos_token_id if start is None else start]

    def room(self, prompt: list[int], wanted: int) -> int:
        """As many of `wanted` new tokens as the model's context has room for."""
        config = self._config.get_text_config(decoder=True)
        context: int | None = getattr(config, "max_position_embeddings", None)
        if context is None or context <= 0:
            return wanted
        if len(prompt) >= context:
            raise UsageError(
                f"the prompt has {len(prompt)} tokens, but the model's context holds {context}"
            )
        return min(wanted, context - (1 if self._config.is_encoder_decoder else len(prompt)))

    def answer(self, prompt: list[int], constraint: Constraint, budget: int) -> tuple[str, bool]:
        """The greedy answer, and whether the budget shaped it."""
        tokenizer, ends = self._files.tokenizer, self._files.eos_token_ids
        sieve = LogitsProcessor(constraint, tokenizer, budget, eos_token_ids=ends or None)
        model = self._load_weights()

        # A model's own settings, such as a minimum length, can ban all that a constraint allows.
        own = model.generation_config
        model.generation_config = transformers.GenerationConfig(
            bos_token_id=own.bos_token_id,
            decoder_start_token_id=own.decoder_start_token_id,
            eos_token_id=ends,
            pad_token_id=ends[0],
        )
        input_ids = torch.tensor([prompt], device=model.device)
        inputs = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
        if self._config.is_encoder_decoder and own.forced_bos_token_id is not None:
            opening = [own.decoder_start_token_id, own.forced_bos_token_id]
            inputs["decoder_input_ids"] = torch.tensor([opening], device=model.device)

        progress("Generating...")
        with self._reporting("run"):
            output = model.generate(**inputs, logits_processor=[sieve], max_new_tokens=budget)
        return sieve.texts(output)[0], sieve.closed_by_budget(output)[0]

    def _load_weights(self) -> Any:
        progress(f"Loading {self._name}...")
        is_seq2seq = self._config.is_encoder_decoder
        kind = (
            transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
        )
        # Most CPUs are far slower in half precision.
        device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
        with self._reporting("load"):
            return kind.from_pretrained(self._name, dtype=dtype, trust_remote_code=False).to(device)

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        """Turns the many exceptions of the Hub, transformers and torch into one short message."""
        try:
            yield
        except Error:
            raise
        except Exception as error:
            reason = textwrap.shorten(str(error) or type(error).__name__, 500)
            raise UsageError(f"cannot {action} the model {self._name[:200]}: {reason}") from None
