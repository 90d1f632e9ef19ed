"""What the adapters rest on, tested without any host."""

import json
import subprocess
import sys
from importlib.metadata import entry_points
from types import SimpleNamespace

import numpy as np
import pytest
from serving_cases import WIDTH, allowed, encode
from support.models import SMOLLM, tokenizer

import tokensieve as ts
from tokensieve._hosts.guard import Guard, mask_rows
from tokensieve._hosts.serving import ServerCache, read_request
from tokensieve._hosts.settings import apply_settings
from tokensieve._hosts.vllm import load_plugin

A, B, END, CLOSE = range(4)
VOCAB = ts.Vocabulary([b"a", b"b", b"<end>", b"<close>"], [END], [CLOSE])


def follow(constraint, stops=None):
    return Guard(ts.compile(constraint, VOCAB), stops)


def mask(guard):
    """The allowed tokens, which must be exactly those that the guard accepts; None on failure."""
    row = VOCAB.new_mask()[0]
    if not guard.fill(row):
        return None
    assert allowed(row) == {token for token in range(-1, 6) if guard.fork().accept([token])}
    return allowed(row)


@pytest.mark.parametrize(
    ("constraint", "stops", "masks"),
    [
        (ts.Regex("a"), None, [{A}, {END}]),
        (ts.Regex("a"), {CLOSE, 99, -1}, [{A}, {CLOSE}]),
        (ts.Regex("[ab]"), {B, END}, [{A}, {B, END}]),
        (ts.Regex("a") + ts.Token(CLOSE), {CLOSE, END}, [{A}, {CLOSE}]),
        (ts.Regex("a") + ts.Token(END), None, [{A}, {END}]),
        (ts.Regex("a") + ts.Token(CLOSE) + "b", None, [{A}, {CLOSE}]),
        (ts.Regex("a") + ts.Token(CLOSE) + "b", {CLOSE, END}, [{A}, None]),
        (ts.Regex("a") + ts.Token(END) + "b", None, [{A}, None]),
        (ts.Regex("ab"), {B, END}, [{A}, None]),
    ],
)
def test_a_request_stops_only_on_a_whole_text(constraint, stops, masks):
    guard = follow(constraint, stops)
    assert mask(guard) == masks[0]
    assert guard.accept([A])
    assert mask(guard) == masks[1]


def test_a_step_does_not_visit_each_of_many_stop_tokens(monkeypatch):
    vocab = ts.Vocabulary([b"<end>", *(b"%d" % number for number in range(1000))], [0])
    guard = Guard(ts.compile(ts.Regex("[0-9]+"), vocab), range(5, 1001))
    monkeypatch.setattr(guard, "_may_stop_at", None)
    # Wider than the vocabulary needs.
    row = np.zeros(40, np.int32)
    assert guard.fill(row)
    assert allowed(row) == {1, 2, 3, 4}
    assert guard.accept([1])
    assert guard.fill(row)
    assert allowed(row) == set(range(1, 1001))


def test_tokens_are_taken_all_or_none_and_can_be_undone():
    guard = follow(ts.Regex("ab"))
    assert not guard.accept([A, A])
    assert guard.validate([A, B, END, END]) == 3
    assert mask(guard) == {A}
    assert guard.accept([A, B, END, A])
    guard.rollback(0)
    assert guard.is_finished
    guard.rollback(2)
    assert mask(guard) == {B}


def test_a_step_past_the_limit_ends_the_request_for_good(caplog):
    vocab = ts.Vocabulary([b"a", b"a" * 100, b"<end>"], [END])
    index = ts.compile(ts.Lark('start: start start start | start start | "a"'), vocab)
    guard = Guard(index)
    assert guard.accept([0])
    assert not guard.accept([1] * 100)
    assert "ambiguous" in caplog.text
    # The text so far matches, but it is not what the model wrote.
    assert not guard.accept([END])
    assert not guard.fill(vocab.new_mask()[0])
    assert Guard(index).accept([0, END])


def test_no_row_is_left_empty_and_none_spoils_another(caplog):
    other = ts.Vocabulary([b"b", b"a", b"<end>", b"<close>"], [END], [CLOSE])
    start = follow(ts.Regex("ab?"))
    start.filler = CLOSE
    for last in (follow(ts.Regex("b")), Guard(ts.compile(ts.Regex("a"), other))):
        guards = [None, start, start.branch(A), start.branch(B), start.branch(A, END), last]
        logits = np.zeros((6, 4), np.float32)
        logits[[1, 2, 4]] = -np.inf
        assert mask_rows(logits, guards, VOCAB.new_mask(6)) == [1, 2]
        left = [np.flatnonzero(np.isfinite(row)).tolist() for row in logits]
        assert left == [[A, B, END, CLOSE], [CLOSE], [END], [CLOSE], [END], [B]]
    assert not caplog.text
    start.follow([B])
    assert "token 1, which the constraint forbids" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        'root ::= "a"',
        '\ufeff# start: "b"\r\n\troot\t::= "a"\r\n',
        '// root ::= "b"\nstart: "a"',
        'start: "a"\n  | "::="',
    ],
)
def test_gbnf_and_lark_are_told_apart(text):
    assert read_request(text, "grammar").matches("a")


def test_a_servers_cache_fits_its_model_and_its_setting(monkeypatch):
    monkeypatch.setenv("TOKENSIEVE_CACHE_MB", "0")
    cache = ServerCache(tokenizer(SMOLLM), 1000, [0, 5000])
    assert (cache.vocab.size, cache.vocab.eos_token_ids) == (1000, (0, 2))
    cache.compile(ts.Regex, "a")
    assert len(cache) == 0
    monkeypatch.setenv("TOKENSIEVE_CACHE_MB", "1G")
    with pytest.raises(ts.Error, match="TOKENSIEVE_CACHE_MB"):
        ServerCache(tokenizer(SMOLLM), 1000)


def test_an_operator_sets_limits(monkeypatch):
    monkeypatch.setenv("TOKENSIEVE_LIMITS", " compile_work=20000000, enum_values = 2,\r\n")
    before = ts.get_limits()
    cache = ServerCache(tokenizer(SMOLLM), 1000)
    assert ts.get_limits() == before | {"compile_work": 20_000_000, "enum_values": 2}
    with pytest.raises(ts.LimitError, match="enum_values=2"):
        cache.guard('["a", "b", "c"]', "choice")


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("nesting", "as in"),
        ("rules=6", "once"),
        ("nesting=1e3", "whole number"),
        ("nesting=-1", "whole number"),
        ("nesting=", "whole number"),
        ("nesting=5;tools=5", "whole number"),
        pytest.param("nesting=" + "9" * 5000, "whole number", id="long"),
        ("nesting=0", "from 1 to"),
        ("nesting=" + "9" * 25, "from 1 to"),
        ("nestng=5", "no limit nestng; there are .*nesting"),
    ],
)
def test_a_bad_setting_of_limits_changes_none(monkeypatch, setting, reason):
    monkeypatch.setenv("TOKENSIEVE_LIMITS", f"rules=5,{setting}")
    before = ts.get_limits()
    with pytest.raises(ts.Error, match=f"TOKENSIEVE_LIMITS.*{reason}"):
        apply_settings()
    assert ts.get_limits() == before


def test_the_vllm_plugin_imports_nothing_unless_asked(monkeypatch):
    monkeypatch.delenv("TOKENSIEVE_VLLM", raising=False)
    script = """
import sys
from tokensieve._hosts.vllm import load_plugin
load_plugin()
assert not {"vllm", "torch", "numpy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    # An entry point in this group would reach every request of every user.
    processors = entry_points(group="vllm.logits_processors")
    assert not [point for point in processors if point.module.startswith("tokensieve")]


def test_a_vllm_without_the_seams_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", SimpleNamespace(__version__="0.36.0"))
    for name in list(sys.modules):
        if name.startswith(("vllm.", "tokensieve._hosts.vllm.")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setenv("TOKENSIEVE_VLLM", "1")
    with pytest.raises(ts.Error, match=r"does not fit this vLLM.*unset TOKENSIEVE_VLLM"):
        load_plugin()
    with pytest.raises(ts.Error, match="leave out"):
        from tokensieve.vllm import LogitsProcessor  # noqa: F401


OPEN, SEPARATOR, STOP = "<repo_name>", "<file_sep>", "<|endoftext|>"
STRING = {"type": "json_schema", "json_schema": {"type": "string"}}


def triggered(trigger, end="."):
    tag = {"begin": trigger, "content": STRING, "end": end}
    return {"type": "triggered_tags", "triggers": [trigger], "tags": [tag]}


@pytest.fixture(scope="module")
def cache():
    return ServerCache(tokenizer(SMOLLM), WIDTH)


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        (triggered("{"), f'{OPEN}{{"a".', f'{{"{OPEN}".'),
        (triggered(f"{OPEN}f"), f'{OPEN}g{OPEN}f"a".', f"{OPEN}f1."),
        (triggered("{", STOP), f'{{"a"{STOP}', f'{{"a{STOP}'),
        ({"type": "regex", "pattern": f"[^<]*{SEPARATOR}"}, f"a{SEPARATOR}", f"a{OPEN}"),
        ({"type": "any_text", "excludes": [f"{OPEN}a"]}, f"{OPEN}b", f"{OPEN}a"),
        ({"type": "any_tokens", "exclude_tokens": encode(OPEN)}, SEPARATOR, OPEN),
    ],
)
def test_a_tag_reads_special_tokens_as_their_names(cache, format, good, bad):
    tag = json.dumps({"format": format})
    stops = [*cache.vocab.eos_token_ids, *encode(STOP)]

    def admits(text):
        guard, row = cache.guard(tag, "structural_tag", stops), cache.vocab.new_mask()[0]
        for token in encode(text.removesuffix(STOP) + STOP):
            assert guard.fill(row)
            is_offered = token in allowed(row)
            assert guard.accept([token]) == is_offered
            if not is_offered:
                return False
        return guard.is_finished

    assert admits(good)
    assert not admits(bad)


def test_outside_tags_special_tokens_are_never_text(cache):
    assert not cache.guard(".*", "regex").accept(encode(OPEN))
