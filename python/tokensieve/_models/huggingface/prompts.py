"""Turning texts and chats into the tokens that a transformers model expects."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

from ..._vocabulary import Vocabulary
from ..messages import Chat, is_open, text_chat
from ..protocol import Message
from .dialect import Dialect


class Prompts:
    """A tokenizer's ways of writing a prompt."""

    def __init__(self, tokenizer: Any, vocab: Vocabulary) -> None:
        self._tokenizer, self._vocab = tokenizer, vocab
        added = getattr(tokenizer, "added_tokens_decoder", {})
        names = {*tokenizer.all_special_tokens, *(t.content for t in added.values() if t.special)}
        longest_first = sorted(filter(None, names), key=len, reverse=True)
        self._special = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self._dialect: Dialect | None = None

    @property
    def has_template(self) -> bool:
        # mistral-common's tokenizers write chats without a template.
        return bool(getattr(self._tokenizer, "chat_template", None)) or (
            "MistralCommon" in type(self._tokenizer).__name__
        )

    def text(self, text: str) -> list[int]:
        """The tokenizer's own tokens for `text`, with the marker that begins a document."""
        tokenizer = self._tokenizer
        tokens: list[int] = tokenizer(text, verbose=False)["input_ids"]
        start = tokenizer.bos_token_id
        # A text that came out of a chat template has that marker already.
        if tokens[:2] == [start, start] and text.startswith(tokenizer.bos_token):
            return tokens[1:]
        return tokens or [self._vocab.eos_token_ids[0] if start is None else start]

    def literally(self, text: str, encode: Callable[[str], list[int]]) -> list[int]:
        """What `encode` makes of `text`, with a special token's name as plain text."""
        stand_ins: dict[str, str] = {}
        tokens = encode(self._hide_names(text, stand_ins))
        return self._restore_names(tokens, stand_ins) if stand_ins else tokens

    def chat(self, messages: Sequence[Message], open: bool) -> list[int]:
        """The template's tokens for `messages`. A special token's name in them is plain text."""
        if not self.has_template:
            raise ValueError("the model has no chat template, so its prompt must be a string")
        chat = text_chat(messages)
        continues = open and is_open(chat[-1])
        if continues and not chat[-1]["content"]:
            chat, continues = chat[:-1], False
        source = getattr(self._tokenizer, "chat_template", None)
        if self._dialect is None or self._dialect.source != source:
            self._dialect = Dialect(source, self._render)
        chat = self._dialect.adapt(chat)

        stand_ins: dict[str, str] = {}
        try:
            tokens: list[int] = self._tokenizer.apply_chat_template(
                self._hide_names(chat, stand_ins),
                add_generation_prompt=open and not continues,
                continue_final_message=continues,
                return_dict=True,
            )["input_ids"]
        # A template is a program, and raises what it likes.
        except Exception as error:
            raise ValueError(f"the chat template refused the messages: {error}"[:500]) from error
        return self._restore_names(tokens, stand_ins) if stand_ins else tokens

    def _render(self, chat: Chat) -> str:
        tokens = self._tokenizer.apply_chat_template(chat, return_dict=True)["input_ids"]
        return str(self._tokenizer.decode(tokens))

    def _hide_names(self, value: Any, stand_ins: dict[str, str]) -> Any:
        if isinstance(value, str):
            return self._special.sub(
                lambda name: stand_ins.setdefault(name[0], secrets.token_hex(16)), value
            )
        if isinstance(value, Mapping):
            return dict(self._hide_names(list(value.items()), stand_ins))
        if isinstance(value, list | tuple):
            return [self._hide_names(item, stand_ins) for item in value]
        return value

    def _restore_names(self, tokens: list[int], stand_ins: dict[str, str]) -> list[int]:
        vocab, restored = self._vocab, []
        for is_text, group in groupby(tokens, lambda t: t < vocab.size and vocab.is_text(t)):
            run = list(group)
            if is_text:
                text = hidden = b"".join(map(vocab.token_bytes, run)).decode(errors="replace")
                for name, stand_in in stand_ins.items():
                    text = text.replace(stand_in, name)
                run = run if text == hidden else vocab.encode(text)
            restored += run
        return restored
