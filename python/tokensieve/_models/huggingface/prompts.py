"""Turning texts and chats into the tokens that a transformers model expects."""

import re
import secrets
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from ..._formats.history import ChatTemplate
from ..._formats.messages import Chat, is_open, map_strings, text_chat
from ..._vocabulary import Vocabulary
from ..protocol import Message


class Prompts:
    """A tokenizer's ways of writing a prompt."""

    def __init__(self, tokenizer: Any, vocab: Vocabulary) -> None:
        self._tokenizer, self._vocab = tokenizer, vocab
        added = getattr(tokenizer, "added_tokens_decoder", {})
        names = {*tokenizer.all_special_tokens, *(t.content for t in added.values() if t.special)}
        longest_first = sorted(filter(None, names), key=len, reverse=True)
        self._special = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self._template: ChatTemplate | None = None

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

    def literally(self, value: Any, encode: Callable[[Any], list[int]]) -> list[int]:
        """What `encode` makes of a text or a chat, with a special token's name as plain text."""
        stand_ins: dict[str, str] = {}

        def hide(name: re.Match[str]) -> str:
            return stand_ins.setdefault(name[0], secrets.token_hex(16))

        tokens = encode(map_strings(partial(self._special.sub, hide), value))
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
        if self._template is None or self._template.source != source:
            self._template = ChatTemplate(source, self._render)
        begins = open and not continues
        encode = partial(
            self._apply_template, add_generation_prompt=begins, continue_final_message=continues
        )
        return self.literally(self._template.adapt(chat), encode)

    def _apply_template(self, chat: Chat, **options: bool) -> list[int]:
        try:
            encoded = self._tokenizer.apply_chat_template(chat, return_dict=True, **options)
        # A template is a program, and raises what it likes.
        except Exception as error:
            raise ValueError(f"the chat template refused the messages: {error}"[:500]) from error
        return list(encoded["input_ids"])

    def _render(self, chat: Chat) -> str:
        return str(self._tokenizer.decode(self._apply_template(chat)))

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
