"""SGLang's own plug-in loader, registry and mask builders drive the backend.

scripts/test-servers runs these. Only the scheduler is a stand-in.
"""

import argparse
import json
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from unittest import mock

import jsonschema
import pytest

if find_spec("sglang") is None:
    pytest.skip("needs SGLang: run scripts/test-servers", allow_module_level=True)

import torch
from serving_cases import (
    AMBIGUOUS,
    DASHES,
    END,
    EVERYTHING,
    GBNF,
    LARK,
    LEGACY_TAG,
    SCHEMA,
    TAG,
    UNSTATED,
    WIDTH,
    allowed,
    decode,
    encode,
    reshaped,
    spelling,
    xgrammar_takes,
)
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarObject,
    InvalidGrammarObject,
    create_grammar_backend,
)
from sglang.srt.entrypoints.openai.protocol import Tool
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.answer_frame import InklingAnswerFrame
from sglang.srt.parser.inkling_tokenizer import (
    CONTENT_TEXT,
    CONTENT_THINKING,
    END_MESSAGE,
    INKLING_SPECIAL_TOKEN_IDS,
    MESSAGE_MODEL,
)
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_context
from sglang.srt.sampling.grammar_mask import build_grammar_mask, build_verify_grammar_mask
from sglang.srt.sampling.host_verify_tree import HostVerifyTree
from sglang.srt.server_args import ServerArgs
from support.models import SMOLLM, tokenizer

import tokensieve as ts

JSON = json.dumps(SCHEMA)


@contextmanager
def serving(ends=frozenset([END]), **settings):
    load_plugins()
    with get_context().override_server_args(grammar_backend="tokensieve", **settings) as arguments:
        yield create_grammar_backend(arguments, tokenizer(SMOLLM), WIDTH, ends)


@pytest.fixture(scope="module")
def backend():
    with serving() as backend:
        return backend


def add(backend, kind, source, reasoning=False):
    """A request's grammar, got as SGLang's grammar manager gets it."""
    grammar, is_hit = backend.get_cached_or_future_value((kind, source), reasoning)
    if not is_hit:
        grammar = grammar.result()
        backend.set_cache((kind, source), grammar.copy())
    return grammar


def masks(*grammars):
    mask = build_grammar_mask(list(grammars), vocab_size=WIDTH, device="cpu")
    return list(map(allowed, mask.vocab_mask.numpy()))


def take(grammar, text):
    for token in encode(text):
        assert token in masks(grammar)[0]
        grammar.accept_token(token)


def admits(grammar, text):
    for token in [*encode(text), END]:
        if token not in masks(grammar)[0]:
            return False
        grammar.accept_token(token)
    return grammar.is_terminated()


def tree_masks(grammar, tokens, children, siblings):
    tree = HostVerifyTree(tuple(torch.tensor([row]) for row in (children, siblings, tokens)), None)
    mask = build_verify_grammar_mask(grammars=[grammar], tree=tree, vocab_size=WIDTH, device="cpu")
    return list(map(allowed, mask.vocab_mask.numpy()))


def test_the_command_line_offers_the_backend():
    load_plugins()
    parser = argparse.ArgumentParser()
    ServerArgs.add_cli_args(parser)
    line = ["--model-path", SMOLLM, "--grammar-backend", "tokensieve"]
    assert parser.parse_args(line).grammar_backend == "tokensieve"


@pytest.mark.parametrize(
    ("kind", "source", "good", "bad"),
    [
        ("json", JSON, '{"n": 21}', '{"n": 22}'),
        ("json", json.dumps(UNSTATED), '{"a": null}', '{"a": null, "b": 1}'),
        ("json", "$$ANY$$", "[1, {}]", "[1,]"),
        ("regex", r"\d+é", "12é", "12"),
        ("ebnf", GBNF, "((x))", "((x)"),
        ("ebnf", LARK, "(::=)", "(x))"),
        ("full_assistant_ebnf", GBNF, "x", "xx"),
        ("structural_tag", LEGACY_TAG, 'So <f>{"n": 7}</f>.', 'So <f>{"n": 8}</f>.'),
        ("structural_tag", TAG, '<f>{"n": 7}</f>', '<f>{"n": 7}'),
    ],
)
def test_each_kind_of_request(backend, kind, source, good, bad):
    assert admits(add(backend, kind, source), good)
    assert not admits(add(backend, kind, source), bad)
    assert admits(add(backend, kind, source), good)


def tool_constraint(parser, strict, choice, **options):
    properties = {"s": {"type": "string"}, "n": SCHEMA}
    parameters = {"type": "object", "properties": properties, "required": ["s", "n"]}
    tool = Tool(function={"name": "pick", "parameters": parameters, "strict": strict})
    return FunctionCallParser([tool], parser).get_structure_constraint(choice, **options)


@pytest.mark.parametrize("parser", ["deepseekv4", "gpt-oss", "kimi_k2", "kimi_k3", "qwen3_coder"])
def test_a_call_that_the_default_engine_takes(backend, parser):
    strict, loose = (
        tool_constraint(parser, strict, "required")[1].model_dump_json(by_alias=True)
        for strict in (True, False)
    )
    calls = ts.StructuralTag(strict, whitespace="spaced").examples(3)
    for source in (strict, loose):
        taken = [call for call in calls if xgrammar_takes(source, call)]
        assert taken
        assert all(admits(add(backend, "structural_tag", source), call) for call in taken)


def test_a_models_own_tag_for_auto_is_not_withheld():
    with serving():
        assert tool_constraint("kimi_k3", False, "auto", allow_auto_structural_tag=False)
    with get_context().override_server_args(grammar_backend="outlines"):
        assert not tool_constraint("kimi_k3", False, "auto", allow_auto_structural_tag=False)


def test_a_batch_sampled_from_masked_logits_ends_valid(backend):
    grammars = [None, *(add(backend, "json", JSON) for _ in range(4))]
    outputs = [[] for _ in grammars]
    generator = torch.Generator().manual_seed(0)
    while not all(grammar.is_terminated() for grammar in grammars[1:]):
        logits = torch.randn(len(grammars), WIDTH, generator=generator)
        build_grammar_mask(grammars, vocab_size=WIDTH, device="cpu").apply(logits)
        assert logits[0].isfinite().all()
        for grammar, output, token in zip(grammars, outputs, logits.argmax(1), strict=True):
            if grammar and not grammar.is_terminated():
                grammar.accept_token(int(token))
                output.append(int(token))
    for output in outputs[1:]:
        jsonschema.validate(json.loads(decode(output)), SCHEMA)


def test_a_tree_of_drafts_is_masked_and_rolled_back(backend):
    grammar = add(backend, "regex", "12|3")
    one, two, three, four = encode("1234")
    # The root has the children 1, 4 and 3. After 1 come 2 and the end.
    tokens = [0, one, four, three, two, END]
    rows = tree_masks(grammar, tokens, [1, 4, -1, -1, 5, -1], [-1, 2, 3, -1, -1, -1])
    assert rows == [{one, three}, {two}, EVERYTHING, {END}, {END}, EVERYTHING]
    assert not grammar.try_accept_tokens([one, three])
    with pytest.raises(ValueError, match="does not allow"):
        grammar.accept_token(four)
    assert grammar.try_accept_tokens([one, two, END])
    assert grammar.current_token == END
    grammar.rollback(3)
    assert masks(grammar) == [{one, three}]


@pytest.mark.parametrize(
    ("kind", "source", "reason"),
    [
        ("ebnf", "root ::= nmae", "`nmae` is used but never defined"),
        ("json", "{", "JSON"),
        ("json", '{"type": "integer", "minimum": 2, "maximum": 1}', "no "),
        ("regex", r"\x04", "vocabulary"),
        ("regex", "\ud800", "surrogate"),
        ("structural_tag", "[]", "object"),
    ],
)
def test_a_bad_grammar_fails_alone(backend, kind, source, reason):
    bad = add(backend, kind, source)
    assert isinstance(bad, InvalidGrammarObject)
    assert reason in bad.error_message
    assert admits(add(backend, "regex", "1"), "1")


def test_a_step_past_the_limit_fails_alone(backend):
    bad, good = add(backend, "ebnf", AMBIGUOUS), add(backend, "regex", "1*")

    def run():
        for _ in range(100):
            assert masks(bad, good)[1] == spelling("1") | {END}
            take(good, "1")
            take(bad, DASHES)

    with pytest.raises(ValueError, match="ambiguous"):
        run()
    assert tree_masks(bad, [0, END], [1, -1], [-1, -1])[0]
    with pytest.raises(ValueError, match="ambiguous"):
        bad.accept_token(END)
    assert admits(add(backend, "ebnf", AMBIGUOUS), "--")


def test_sglang_keeps_no_second_cache_and_flushes_ours(backend):
    for number in range(5):
        add(backend, "regex", str(number))
    assert len(backend.cache) == 1
    backend.reset()
    assert len(backend.cache) == len(backend._indexes) == 0


def test_the_servers_settings_apply():
    with serving({0, END}, constrained_json_disable_any_whitespace=True) as backend:
        assert not admits(add(backend, "json", JSON), '{"n": 7}')
        grammar = add(backend, "json", JSON)
        take(grammar, '{"n":7}')
        assert masks(grammar) == [{0, END}]
    with (
        pytest.raises(ts.Error, match="whitespace-pattern"),
        serving(constrained_json_whitespace_pattern=" ?"),
    ):
        pass


def test_another_interface_stops_the_start_up():
    with (
        mock.patch.object(BaseGrammarObject, "fill_vocab_mask", reshaped),
        pytest.raises(ts.Error, match=r"not fit this SGLang.*\(other\)"),
        serving(),
    ):
        pass


def test_the_operators_limits_apply(monkeypatch):
    monkeypatch.setenv("TOKENSIEVE_LIMITS", "enum_values=1")
    with serving() as backend:
        assert "enum_values=1" in add(backend, "json", '{"enum": [1, 2]}').error_message


def test_a_reasoning_model_thinks_first():
    with serving(reasoning_parser="deepseek-r1") as backend:
        assert admits(add(backend, "regex", "1"), "1")
        grammar = add(backend, "regex", "1", reasoning=True)
        take(grammar, "Hm")
        take(grammar, "</think>")
        assert masks(grammar) == [spelling("1")]
        take(grammar, "1")
        grammar.rollback(2)
        assert masks(grammar) == [EVERYTHING]
        grammar.accept_token(encode("</think>")[-1])
        assert admits(grammar, "1")


def test_strict_thinking_closes_at_its_budget(monkeypatch):
    monkeypatch.setenv("SGLANG_MAX_THINK_TOKENS", "2")
    with serving(reasoning_parser="deepseek-r1", enable_strict_thinking=True) as backend:
        grammars = [backend.init_strict_reasoning_grammar(True), add(backend, "regex", "1", True)]
        for grammar in grammars:
            take(grammar, "12")
        assert masks(*grammars) == [{encode("</think>")[0]}] * 2


@pytest.mark.parametrize(
    ("kind", "source", "good", "bad"),
    [
        ("json", JSON, '{"n": 7}', '{"n": 8}'),
        ("regex", "(?i)a.", "Ab", "a\n"),
        ("ebnf", GBNF, "(x)", "(x"),
        ("ebnf", LARK, "(::=)", "()"),
    ],
)
def test_the_frame_around_an_answer(kind, source, good, bad):
    # Inkling's markers get the ids of tokens that SmolLM2 has as text.
    ids = dict(zip(INKLING_SPECIAL_TOKEN_IDS, range(40000, 41000), strict=False))
    message, thinking, text, end = (
        ids[name] for name in (MESSAGE_MODEL, CONTENT_THINKING, CONTENT_TEXT, END_MESSAGE)
    )
    with mock.patch.dict(INKLING_SPECIAL_TOKEN_IDS, ids), serving() as backend:
        frame = InklingAnswerFrame()
        backend.reserve_framing_tokens(frame.framing_token_ids())
        framing = partial(frame.structural_tag, in_answer_block=False, max_think_tokens=2)
        grammar = backend.compile_framed_grammar(add(backend, kind, source), framing)
    assert masks(grammar) == [{message}]
    assert grammar.try_accept_tokens([message, thinking, *encode("12")])
    assert masks(grammar) == [{end}]
    assert grammar.try_accept_tokens([end, message, text])
    assert not grammar.try_accept_tokens([*encode(bad), end])
    assert grammar.try_accept_tokens([*encode(good), end, END])
