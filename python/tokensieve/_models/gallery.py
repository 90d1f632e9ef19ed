"""A chat's images, set aside while the chat is rewritten as text."""

import re
import secrets
from collections.abc import Callable, Mapping
from typing import Any

from .._formats.messages import Chat

_IMAGE_TYPES = ("image", "image_url", "input_image")


class Gallery:
    """The parts that are images. A random word holds the place of each."""

    def __init__(self) -> None:
        self._parts: dict[str, Mapping[str, Any]] = {}

    def __bool__(self) -> bool:
        return bool(self._parts)

    def hidden(self, chat: Chat) -> Chat:
        """`chat`, which is from `read_chat`, with a word for each image."""

        def hide(part: Any) -> Any:
            if not (isinstance(part, Mapping) and part.get("type") in _IMAGE_TYPES):
                return part
            self._parts[word := secrets.token_hex(16)] = part
            return {"type": "text", "text": word}

        return [
            m | {"content": list(map(hide, m["content"]))} if isinstance(m["content"], list) else m
            for m in chat
        ]

    def split(self, text: str) -> list[Any]:
        """The texts between the images, with each image's part at an odd place."""
        pieces = re.split(f"({'|'.join(self._parts) or '(?!)'})", text)
        return [self._parts[piece] if at % 2 else piece for at, piece in enumerate(pieces)]

    def restored(self, chat: Chat, read: Callable[[Mapping[str, Any]], object] = dict) -> Chat:
        """`chat`, with what `read` makes of each image's part in the place of its word."""

        def restore(message: dict[str, Any]) -> dict[str, Any]:
            match message["content"]:
                case str(text) | [{"text": str(text)}] if len(pieces := self.split(text)) > 1:
                    parts = [
                        {"type": "text", "text": piece} if isinstance(piece, str) else read(piece)
                        for piece in pieces
                        if piece
                    ]
                    return message | {"content": parts}
            return message

        return list(map(restore, chat))
