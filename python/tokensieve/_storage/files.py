"""The file of a saved index. `docs/reference/storage.md` gives its layout."""

import hashlib
import os
import shutil
import struct
from pathlib import Path
from typing import cast

from .._constraints import compile
from .._display import brief, truncated
from .._errors import LimitError, StorageError, VocabularyError
from .._native import Index, pooled
from .._vocabulary import Vocabulary
from .nodes import MALFORMED, from_source, to_source
from .version import VERSION, check_version
from .vocabularies import fingerprint

# Every version begins with the magic and its number, and ends with the checksum.
_MAGIC = b"\x89TSIEVE\n"
_HEADER = struct.Struct("<8sI32s")
_CHECKSUM_BYTES = 32


def write(index: Index, path: str | os.PathLike[str]) -> None:
    header = _HEADER.pack(_MAGIC, VERSION, fingerprint(cast(Vocabulary, index.vocab)))
    data = header + to_source(index._constraint)
    try:
        _replace(Path(os.path.realpath(path)), data + hashlib.sha256(data).digest())
    except OSError as error:
        # The temporary file's name would mean nothing to the caller.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file() and not path.is_dir():
        raise StorageError(f"{brief(str(path))} is a device or a pipe, so it cannot be replaced")
    temporary = path.parent / f".tokensieve-{os.urandom(8).hex()}.tmp"
    try:
        with temporary.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], vocab: Vocabulary) -> Index:
    if not isinstance(vocab, Vocabulary):
        raise TypeError(
            f"expected a Vocabulary, as from Vocabulary.from_tokenizer, not {type(vocab).__name__}"
        )
    name = brief(os.fspath(path))
    with open(path, "rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise StorageError(f"{name} is not a saved index, or its start is damaged")
        data = _MAGIC + file.read()

    data, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    if len(data) < _HEADER.size or hashlib.sha256(data).digest() != checksum:
        raise StorageError(f"{name} is damaged or cut short: its checksum does not match")
    _, version, saved = _HEADER.unpack_from(data)
    check_version(version, name)
    if saved != fingerprint(vocab):
        raise VocabularyError(
            f"{name} was saved with another vocabulary: the tokens, the size or the end tokens "
            f"differ (fingerprint {saved.hex()[:12]}, not {fingerprint(vocab).hex()[:12]})"
        )
    try:
        source = data[_HEADER.size :]
        return compile(pooled(len(source), lambda: from_source(version, source)), vocab)
    except LimitError:
        raise
    except MALFORMED as error:
        reason = truncated(f"{type(error).__name__}: {error}", 500)
        raise StorageError(f"{name} does not hold a valid constraint: {reason}") from error
