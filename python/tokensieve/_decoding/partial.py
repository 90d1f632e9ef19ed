"""The value of the beginning of a JSON text."""

import re
from typing import Any

from .._constraints.json_text import from_json

# Half of a surrogate pair is not a character, so it waits for the other half.
_ESCAPE = r"\\[^u]|\\u[dD][89abAB]\w\w\\u\w{4}|\\u(?![dD][89abAB])\w{4}"
_TOKEN = re.compile(
    rf'(?P<string>"[^"\\]*(?:(?:{_ESCAPE})[^"\\]*)*)(?P<quote>")?'
    r"|(?P<scalar>true|false|null|[-+.0-9eE]+(?=[\s,\]}]))"
    r"|[][{}:,]|\s+"
)
_CLOSERS = {"[": "]", "{": "}"}


def partial_json(text: str) -> Any:
    """What is certain of the value of a valid JSON text that begins with `text`, or None.

    Strings, lists and objects may be unfinished. A number is left out until it has ended, and a key
    until its value has begun.
    """
    closers: list[str] = []
    at = certain = 0
    ending, is_key = "", False
    while token := _TOKEN.match(text, at):
        at, mark = token.end(), token[0]
        if token["string"]:
            if not is_key:
                certain, ending = at, "" if token["quote"] else '"'
            if not token["quote"]:
                break
        elif mark in _CLOSERS:
            closers.append(_CLOSERS[mark])
            certain, is_key = at, mark == "{"
        elif mark in "]}":
            closers.pop()
            certain = at
        elif mark in ":,":
            is_key = mark == "," and closers[-1] == "}"
        elif token["scalar"]:
            certain = at
    return from_json(text[:certain] + ending + "".join(reversed(closers))) if certain else None
