"""Turning texts and chats into the tokens that a transformers model expects."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

from ..._formats.history import ChatTemplate
from ..._formats.messages import Chat, is_open, text_chat
from ..._vocabulary import Vocabulary
from ..literal import StandIns, Write
from ..protocol import Message

# Added tokens that are not special are also words and runs of spaces.
_TAG = re.compile(r"<.+>|\[[A-Z_/]+\]")


class Prompts:
    """A tokenizer's ways of writing a prompt."""

    def __init__(self, tokenizer: Any, vocab: Vocabulary) -> None:
        self._tokenizer, self._vocab = tokenizer, vocab
        # For mistral-common's tokenizers this is a method that only raises.
        added = getattr(tokenizer, "added_tokens_decoder", None)
        added = added if isinstance(added, Mapping) else {}
        special = (token.content for token in added.values() if token.special)
        self._special = {*tokenizer.all_special_tokens, *special}
        ordinary = {token.content for token in added.values()} - self._special
        self._markers = {name for name in ordinary if _TAG.fullmatch(name)}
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

    def literally(self, encode: Callable[[StandIns], list[int]]) -> list[int]:
        """The tokens that `encode` gives, with each name that it has hidden as plain text."""
        tokens = encode(stand_ins := StandIns(self._special, self._markers))
        return self._restore_names(tokens, stand_ins) if stand_ins else tokens

    def written(self, write: Write) -> list[int]:
        """The tokens of what a chat template writes."""

        def encode(stand_ins: StandIns) -> list[int]:
            encoded = self._tokenizer(write(stand_ins), add_special_tokens=False, verbose=False)
            return list(encoded["input_ids"])

        return self.literally(encode)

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
        chat, begins = self._template.adapt(chat), open and not continues
        options = {"add_generation_prompt": begins, "continue_final_message": continues}

        def encode(stand_ins: StandIns) -> list[int]:
            hidden = [stand_ins.hidden(message, message["role"] == "tool") for message in chat]
            return self._apply_template(hidden, **options)

        return self.literally(encode)

    def _apply_template(self, chat: Chat, **options: bool) -> list[int]:
        try:
            encoded = self._tokenizer.apply_chat_template(chat, return_dict=True, **options)
        # A template is a program, and raises what it likes.
        except Exception as error:
            raise ValueError(f"the chat template refused the messages: {error}"[:500]) from error
        return list(encoded["input_ids"])

    def _render(self, chat: Chat) -> str:
        return str(self._tokenizer.decode(self._apply_template(chat)))

    def _restore_names(self, tokens: list[int], stand_ins: StandIns) -> list[int]:
        vocab, restored = self._vocab, []
        for is_text, group in groupby(tokens, lambda t: t < vocab.size and vocab.is_text(t)):
            run = list(group)
            if is_text:
                text = b"".join(map(vocab.token_bytes, run)).decode(errors="replace")
                if (pieces := stand_ins.restored(text)) != [text]:
                    run = [token for piece in pieces for token in vocab.encode(piece)]
            restored += run
        return restored
