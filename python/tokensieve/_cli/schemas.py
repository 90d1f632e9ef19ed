"""`--schema`: a schema's file, and the files in its folder that it refers to."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from .._constraints import JsonSchema
from .._constraints.json_text import from_json
from .._display import brief
from .._errors import ConstraintError
from .console import UsageError, needing
from .files import read_text

# Stands for the schema's folder, where the schema gives itself no address.
_FOLDER = "file:///"
_ADVICE = "add it to `resources`"
# A link to its own folder gives a file endless addresses.
_MOST_ADDRESSES = 16


def read_schema(path: Path, **options: Any) -> JsonSchema:
    text = _text(path)
    try:
        return JsonSchema(text, **options)
    except ConstraintError as error:
        if _ADVICE not in str(error):
            _refuse_comments(path, text)
            raise
    try:
        return JsonSchema(text, resources=_resources(path, text), **options)
    except ConstraintError as error:
        advice = "a reference may name only a file in the schema's own folder"
        error.args = (str(error).replace(_ADVICE, advice),)
        raise


def _text(path: Path) -> str:
    text = read_text(path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return text
    with needing("a schema in YAML", "yaml"):
        from .yaml import yaml_as_json
    return yaml_as_json(text)


def _refuse_comments(path: Path, text: str) -> None:
    try:
        from_json(text)
    except json.JSONDecodeError as error:
        if text.startswith(("//", "/*", "#"), error.pos):
            line = len(re.findall(r"\r\n?|\n", text[: error.pos])) + 1
            raise UsageError(
                f"{path}, line {line}: JSON has no comments; remove them, move them into "
                '"$comment" or "description", or write the schema in YAML'
            ) from None
    except ConstraintError:
        pass


def _resources(path: Path, text: str) -> dict[str, str]:
    """The files that the schema reaches, by the addresses under which the engine looks for them."""
    found: dict[str, str] = {}
    if str(path) == "-":
        return found
    folder = Path(os.path.realpath(path.parent))
    pending = [(folder / path.name, _FOLDER + path.name, text)]
    read = Counter[Path]()
    for file, address, source in pending:
        for base, reference in _references(source, address):
            target = urljoin(base, reference)
            # An absolute address is a file's too, if it is beside the one that this file claims.
            relative = reference.removeprefix(urljoin(base, ".")) if base[:5] != "file:" else None
            parts = urlsplit(reference if relative is None else relative)
            if parts.scheme or parts.netloc or (relative is not None and relative[:1] == "/"):
                continue
            named = file.parent / unquote(parts.path).replace("\0", "")
            other = Path(os.path.realpath(named))
            if not other.is_relative_to(folder):
                raise UsageError(
                    f"{file.name}: the reference {brief(reference)} leads outside the schema's "
                    "folder, so it is not read; copy that file into the folder"
                )
            if (key := target.removeprefix(_FOLDER)) in found or not os.path.isfile(other):
                continue
            read[other] += 1
            if read[other] <= _MOST_ADDRESSES:
                found[key] = _text(other)
                _refuse_comments(other, found[key])
                pending.append((other, target, found[key]))
    return found


def _references(text: str, address: str) -> Iterator[tuple[str, str]]:
    """Each reference to another document, after the address that it is relative to."""
    try:
        pending = [(from_json(text), address)]
    # The engine says what is wrong with the text.
    except json.JSONDecodeError:
        return
    while pending:
        value, base = pending.pop()
        if isinstance(value, list):
            pending += [(item, base) for item in value]
        elif isinstance(value, dict):
            try:
                if isinstance(own := value.get("$id", value.get("id")), str):
                    base = urldefrag(urljoin(base, own)).url
                for keyword in ("$ref", "$dynamicRef"):
                    if isinstance(given := value.get(keyword), str) and urlsplit(given).path:
                        yield base, given.partition("#")[0]
            # It is no address at all.
            except ValueError:
                continue
            pending += [(item, base) for item in value.values()]
