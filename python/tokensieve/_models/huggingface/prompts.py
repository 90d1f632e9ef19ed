"""Turning texts and chats into the tokens that a transformers model expects."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

from ..._formats.history import ChatTemplate
from ..._formats.messages import Chat, is_open, read_chat, text_chat
from ..._vocabulary import Vocabulary
from ..gallery import Gallery
from ..literal import StandIns, Write
from ..protocol import Message
from ..seq import Pictured
from .images import pictured, read_image

# Added tokens that are not special are also words and runs of spaces.
_TAG = re.compile(r"<.+>|\[[A-Z_/]+\]")
_EDGE = "tq7edge"


class Prompts:
    """A tokenizer's ways of writing a prompt. A `processor` writes those that have images."""

    def __init__(self, tokenizer: Any, vocab: Vocabulary, processor: Any) -> None:
        self._tokenizer, self._vocab, self._processor = tokenizer, vocab, processor
        # For mistral-common's tokenizers this is a method that only raises.
        added = getattr(tokenizer, "added_tokens_decoder", None)
        added = added if isinstance(added, Mapping) else {}
        special = (token.content for token in added.values() if token.special)
        self._special = {*tokenizer.all_special_tokens, *special}
        if placeholder := getattr(processor, "image_token", None):
            self._special.add(str(placeholder))
        ordinary = {token.content for token in added.values()} - self._special
        self._markers = {name for name in ordinary if _TAG.fullmatch(name)}
        self._templates: dict[int, ChatTemplate] = {}

    @property
    def has_template(self) -> bool:
        return _has_template(self._tokenizer) or _has_template(self._processor)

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
        if not stand_ins:
            return tokens
        restored = self._restore_names(tokens, stand_ins)
        if isinstance(first := tokens[0], Pictured):
            restored[0] = Pictured.of(restored[0], first.digest, first.images)
        return restored

    def written(self, write: Write, gallery: Gallery | None) -> list[int]:
        """The tokens of what a chat template writes, in which words stand for any images."""

        def encode(stand_ins: StandIns) -> list[int]:
            text = write(stand_ins)
            if not gallery:
                encoded = self._tokenizer(text, add_special_tokens=False, verbose=False)
                return list(encoded["input_ids"])
            pieces = gallery.split(text)
            encoded = self._processor(
                text=[self._image_marker().join(pieces[::2])],
                images=[list(map(read_image, pieces[1::2]))],
                add_special_tokens=False,
                return_tensors="pt",
            )
            return pictured(encoded)

        return self.literally(encode)

    def chat(self, messages: Sequence[Message], open: bool) -> list[int]:
        """The template's tokens for `messages`. A special token's name in them is plain text."""
        if not self.has_template:
            raise ValueError("the model has no chat template, so its prompt must be a string")
        gallery, chat = Gallery(), read_chat(messages)
        chat = text_chat(gallery.hidden(chat) if self._processor else chat)
        continues = open and is_open(chat[-1])
        if continues and not chat[-1]["content"]:
            chat, continues = chat[:-1], False
        writer = (
            self._processor if gallery or not _has_template(self._tokenizer) else self._tokenizer
        )
        chat, begins = self._template(writer).adapt(chat), open and not continues
        options = {"add_generation_prompt": begins, "continue_final_message": continues}

        def encode(stand_ins: StandIns) -> list[int]:
            hidden = [stand_ins.hidden(message, message["role"] == "tool") for message in chat]
            if not gallery:
                return self._text_tokens(writer, hidden, **options)
            hidden = gallery.restored(hidden, lambda p: {"type": "image", "image": read_image(p)})
            return pictured(self._applied(writer, hidden, return_tensors="pt", **options))

        return self.literally(encode)

    def _template(self, writer: Any) -> ChatTemplate:
        source, known = getattr(writer, "chat_template", None), self._templates.get(id(writer))
        if known is None or known.source != source:
            known = self._templates[id(writer)] = ChatTemplate(
                source, lambda chat: str(self._tokenizer.decode(self._text_tokens(writer, chat)))
            )
        return known

    def _applied(self, writer: Any, chat: Chat, **options: object) -> Any:
        try:
            return writer.apply_chat_template(chat, tokenize=True, return_dict=True, **options)
        # A template is a program, and raises what it likes.
        except Exception as error:
            raise ValueError(f"the chat template refused the messages: {error}"[:500]) from error

    def _text_tokens(self, writer: Any, chat: Chat, **options: bool) -> list[int]:
        tokens = self._applied(writer, chat, **options)["input_ids"]
        return list(tokens if writer is self._tokenizer else tokens[0])

    def _image_marker(self) -> str:
        """What the processor's template writes for an image."""
        edge = {"type": "text", "text": _EDGE}
        chat = [{"role": "user", "content": [edge, {"type": "image"}, edge]}]
        between = self._processor.apply_chat_template(chat, tokenize=False).split(_EDGE)[1]
        # Some templates put all images first.
        return str(between if between.strip() else self._processor.image_token)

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


def _has_template(writer: Any) -> bool:
    # mistral-common's tokenizers write chats without a template.
    return bool(getattr(writer, "chat_template", None)) or "MistralCommon" in type(writer).__name__
