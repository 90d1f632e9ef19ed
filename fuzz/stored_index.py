"""Fuzzes `Index.load`, which must give a working index or raise `tokensieve.Error`.

Usage: pip install atheris; python fuzz/stored_index.py CORPUS_FOLDER -max_total_time=1200

An input is a constraint's source. It is loaded under a correct header and checksum, so that the
decoder sees it. The corpus starts from the files in tests/storage.
"""

import hashlib
import json
import random
import sys
import tempfile
from pathlib import Path

import atheris

SAMPLES = Path(__file__).parent.parent / "tests" / "storage"
sys.path.append(str(SAMPLES))

with atheris.instrument_imports(include=["tokensieve"]):
    import storage_samples

    import tokensieve as ts
    import tokensieve._storage

VOCAB = storage_samples.vocabulary()
FILES = [path.read_bytes() for path in sorted(SAMPLES.glob("v*/*.index"))]
HEADER, SOURCES = FILES[-1][:44], [data[44:-32] for data in FILES]
ODD = [None, True, -1, 0, 1, 2, 2**32, 2**64, 0.5, float("inf"), "", "\ud800", [], {}, [0, 0]]


def places(value):
    """Each container in `value` with each of its keys."""
    if isinstance(value, list | dict):
        for key in range(len(value)) if isinstance(value, list) else value:
            yield value, key
            yield from places(value[key])


PIECES = [
    json.dumps(piece)
    for source in SOURCES
    for container, key in places(json.loads(source))
    for piece in (key, container[key])
]


def changed(text, rng):
    """JSON text with one member changed. Schemas and tags are JSON inside strings."""
    value = json.loads(text)
    container, key = rng.choice(list(places(value)))
    old, new = container[key], json.loads(rng.choice(PIECES))
    match rng.randrange(6):
        case 0:
            del container[key]
        case 1 if isinstance(container, list):
            container.insert(key, new)
        case 1:
            container[str(json.loads(rng.choice(PIECES)))] = new
        case 2 | 3 if isinstance(old, str) and old.startswith("{"):
            container[key] = changed(old, rng)
        case 2 | 3 if isinstance(old, str):
            container[key] = atheris.Mutate(old.encode(), len(old) + 16).decode(errors="ignore")
        case 4:
            container[key] = rng.choice(ODD)
        case _:
            container[key] = new
    return json.dumps(value)


def mutate(data, max_size, seed):
    """Mostly keeps the input JSON, which changes to its bytes seldom do."""
    rng = random.Random(seed)
    try:
        if rng.random() < 0.85:
            return changed(data, rng).encode()[:max_size]
    except (ValueError, IndexError, RecursionError):
        pass
    return atheris.Mutate(data, max_size)


def load(source, path):
    path.write_bytes(HEADER + source + hashlib.sha256(HEADER + source).digest())
    try:
        index = ts.Index.load(path, VOCAB)
        allowed = index.matcher().allowed_tokens().tolist()
    except ts.Error as error:
        if len(str(error).encode()) >= 1000 or "a bug in tokensieve" in str(error):
            raise
        return
    index.save(path)
    assert ts.Index.load(path, VOCAB).matcher().allowed_tokens().tolist() == allowed


def main():
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, source in enumerate(SOURCES):
        (corpus / f"sample-{number}").write_bytes(source)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "index"
        arguments = [sys.argv[0], "-timeout=30", "-max_len=8192", *sys.argv[1:]]
        atheris.Setup(arguments, lambda source: load(source, path), custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
