"""Checks an installed tokensieve that has only NumPy beside it, on any system."""

import pickle
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np

import tokensieve as ts

assert "site-packages" in Path(ts.__file__).parts, ts.__file__
assert all(files("tokensieve").joinpath(name).is_file() for name in ("py.typed", "_native.pyi"))
assert ts.grammars.json().matches("[1]")
assert ts.grammars.python().matches("x = 1\n")
assert ts.grammars.sql().matches("SELECT 1")
assert ts.Lark("start: INT\n%import common.INT").matches("12")

vocab = ts.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<end>"], eos_token_ids=[256])
schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
with tempfile.TemporaryDirectory() as folder:
    ts.compile(schema, vocab).save(Path(folder, "index"))
    matcher = ts.Index.load(Path(folder, "index"), vocab).matcher(max_tokens=30)

rng, mask, tokens = np.random.default_rng(0), vocab.new_mask(), []
while not matcher.is_finished:
    logits = rng.random(vocab.size, np.float32)
    ts.fill_masks([matcher], mask)
    ts.apply_mask(logits, mask)
    tokens.append(int(logits.argmax()))
    assert matcher.advance(tokens[-1])
    matcher = pickle.loads(pickle.dumps(matcher))
assert ts.JsonSchema(schema).parse(bytes(tokens[:-1]))["ok"] in (True, False)
print(f"tokensieve {ts.__version__} works with NumPy alone")
