"""What the one real server of tests/servers does not reach: speculation, and other flags.

`scripts/test-hosts sglang` runs these. SGLang's own plug-in loader, grammar manager, requests and
mask builders drive the adapter; only the scheduler's loop is a stand-in.
"""

import json
from array import array
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from unittest import mock

import pytest

if find_spec("sglang") is None:
    pytest.skip("needs SGLang: run scripts/test-hosts sglang", allow_module_level=True)

import torch
from formats.format_support import CONTENT, template
from serving_cases import (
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
    encode,
    reshaped,
    spelling,
    xgrammar_takes,
)
from sglang.srt.arg_groups.model_override_base import resolving_view
from sglang.srt.arg_groups.resolution_hooks import run_hook
from sglang.srt.arg_groups.serving_hook import handle_grammar_backend
from sglang.srt.constrained.base_grammar_backend import BaseGrammarObject
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.disaggregation.utils import DisaggregationMode
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, Tool
from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.managers.req import Req
from sglang.srt.managers.scheduler_components.request_list import IndexedReqList, ListKind, move
from sglang.srt.parser.answer_frame import InklingAnswerFrame
from sglang.srt.parser.inkling_tokenizer import (
    CONTENT_TEXT,
    CONTENT_THINKING,
    END_MESSAGE,
    INKLING_SPECIAL_TOKEN_IDS,
    MESSAGE_MODEL,
)
from sglang.srt.parser.reasoning_parser import DeepSeekR1Detector, ReasoningParser
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_context
from sglang.srt.sampling.grammar_mask import build_grammar_mask, build_verify_grammar_mask
from sglang.srt.sampling.host_verify_tree import HostVerifyTree
from sglang.srt.sampling.sampling_params import SamplingParams
from sglang.srt.server_args import ServerArgs
from support.models import SMOLLM, tokenizer
from transformers import LlamaConfig

import tokensieve as ts
from tokensieve._hosts.sglang.detectors import Replies
from tokensieve._hosts.turns import Turn

JSON = json.dumps(SCHEMA)
THINKING = template("{% if m.thinking %}<hm>{{ m.thinking }}</hm>{% endif %}" + CONTENT + "<end>")


@contextmanager
def serving(ends=frozenset([END]), mode=DisaggregationMode.NULL, **settings):
    """SGLang's grammar manager, under these flags."""
    load_plugins()
    tokenizer(SMOLLM).additional_stop_token_ids = None
    scheduler = mock.Mock(tokenizer=tokenizer(SMOLLM), disaggregation_mode=mode, max_req_len=999)
    scheduler.model_config = SimpleNamespace(
        vocab_size=WIDTH, hf_eos_token_id=ends, think_end_ids=None
    )
    scheduler.dp_tp_group.world_size = 1
    parallel = mock.Mock(attn_dp_enabled=False, pp_rank=0, pp_size=1, pp_async_batch_depth=0)
    with (
        get_context().override_server_args(grammar_backend="tokensieve", **settings),
        mock.patch("sglang.srt.constrained.grammar_manager.get_parallel", return_value=parallel),
        mock.patch("sglang.srt.managers.req.get_parallel", return_value=parallel),
    ):
        yield GrammarManager(scheduler)


@pytest.fixture(scope="module")
def manager():
    with serving() as manager:
        yield manager


def admit(manager, reasoning=False, **settings):
    """A request, once it has passed the queue for grammars."""
    scheduler, settings = manager.scheduler, SamplingParams(**{"max_new_tokens": 900} | settings)
    settings.normalize(scheduler.tokenizer)
    ends = scheduler.model_config.hf_eos_token_id
    req = Req("id", "", array("q", [1]), settings, require_reasoning=reasoning, eos_token_ids=ends)
    req.tokenizer = scheduler.tokenizer
    if manager.process_req_with_grammar(req):
        req.grammar.result()
        assert req in manager.get_ready_grammar_requests()
        move([req], IndexedReqList(ListKind.WAITING, abort=None))
    return req


def add(manager, kind, source, reasoning=False):
    return admit(manager, reasoning, **{kind: source}).grammar


def commit(req, tokens):
    """One step that accepts several tokens. Returns the reason, if the request ends."""
    for token in tokens:
        assert token in masks(req.grammar)[0]
        req.grammar.accept_token(token)
    req.output_ids.extend(tokens)
    req.update_finish_state(len(tokens))
    return req.finished_reason and req.finished_reason.to_json()["type"]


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


def test_a_parsers_flag_stands_for_the_others():
    def resolved(**flags):
        run_hook(handle_grammar_backend, arguments := ServerArgs(model_path=SMOLLM, **flags))
        view = resolving_view(arguments)
        return view.grammar_backend, view.tool_call_parser, view.reasoning_parser

    load_plugins()
    assert resolved(reasoning_parser="tokensieve") == ("tokensieve",) * 3
    assert resolved(tool_call_parser="qwen") == ("xgrammar", "qwen", None)
    with pytest.raises(ts.Error, match="leave out --grammar-backend xgrammar"):
        resolved(tool_call_parser="tokensieve", grammar_backend="xgrammar")


@pytest.mark.parametrize(
    ("kind", "source", "good", "bad"),
    [
        ("json_schema", JSON, '{"n": 21}', '{"n": 22}'),
        ("json_schema", json.dumps(UNSTATED), '{"a": null}', '{"a": null, "b": 1}'),
        ("json_schema", "$$ANY$$", "[1, {}]", "[1,]"),
        ("regex", r"\d+é", "12é", "12"),
        ("ebnf", GBNF, "((x))", "((x)"),
        ("ebnf", LARK, "(::=)", "(x))"),
        ("structural_tag", LEGACY_TAG, 'So <f>{"n": 7}</f>.', 'So <f>{"n": 8}</f>.'),
        ("structural_tag", TAG, '<f>{"n": 7}</f>', '<f>{"n": 7}'),
    ],
)
def test_each_kind_of_request(manager, kind, source, good, bad):
    assert admits(add(manager, kind, source), good)
    assert not admits(add(manager, kind, source), bad)
    assert admits(add(manager, kind, source), good)


def tool_constraint(parser, strict, choice, **options):
    properties = {"s": {"type": "string"}, "n": SCHEMA}
    parameters = {"type": "object", "properties": properties, "required": ["s", "n"]}
    tool = Tool(function={"name": "pick", "parameters": parameters, "strict": strict})
    return FunctionCallParser([tool], parser).get_structure_constraint(choice, **options)


@pytest.mark.parametrize("parser", ["deepseekv4", "gpt-oss", "kimi_k2", "kimi_k3", "qwen3_coder"])
def test_a_call_that_the_default_engine_takes(manager, parser):
    strict, loose = (
        tool_constraint(parser, strict, "required")[1].model_dump_json(by_alias=True)
        for strict in (True, False)
    )
    calls = ts.StructuralTag(strict, whitespace="spaced").examples(3)
    for source in (strict, loose):
        taken = [call for call in calls if xgrammar_takes(source, call)]
        assert taken
        assert all(admits(add(manager, "structural_tag", source), call) for call in taken)


def test_sglangs_own_parsers_enforce_every_tool_or_refuse(manager):
    def constraint(parser, backend="tokensieve"):
        front = mock.MagicMock()
        front.config_value = {"grammar_backend": backend, "tool_call_parser": parser}.get
        front.tokenizer, front.model_config.hf_config = tokenizer(SMOLLM), LlamaConfig()
        tools = [{"function": {"name": "pick", "parameters": SCHEMA}}]
        messages = [{"role": "user", "content": "Pick."}]
        request = ChatCompletionRequest(messages=messages, tools=tools, input_ids=[1])
        serving = OpenAIServingChat(front, mock.MagicMock())
        return serving._process_messages(request, False).tool_call_constraint

    assert [each.schema_ for each in constraint("qwen")[1].structures] == [SCHEMA]
    assert constraint("qwen", "xgrammar") is None
    with pytest.raises(ValueError, match="pythonic, has no grammar"):
        constraint("pythonic")


def test_a_reply_that_the_detokenizer_has_changed_is_an_error():
    def read(text, **options):
        turn = Turn.of(THINKING, {}, [], **options)
        request = SimpleNamespace(_response_parser_prefix=Replies.of(turn))
        return ReasoningParser("tokensieve", request=request).parse_non_stream(text)

    load_plugins()
    assert read("<hm>So.</hm>No<hm>") == ("So.", "No<hm>")
    with pytest.raises(ValueError, match="not in the chat template's format"):
        read("<hm>So.</hm>No", response_format={"type": "json_object"})


def test_a_tree_of_drafts_is_masked_and_rolled_back(manager):
    grammar = add(manager, "regex", "12|3")
    one, two, three, four = encode("1234")
    # The root has the children 1, 4 and 3. After 1 come 2 and the end.
    tokens = [0, one, four, three, two, END]
    rows = tree_masks(grammar, tokens, [1, 4, -1, -1, 5, -1], [-1, 2, 3, -1, -1, -1])
    assert rows == [{one, three}, {two}, EVERYTHING, {END}, {END}, EVERYTHING]
    assert not grammar.try_accept_tokens([one, three])
    with pytest.raises(ValueError, match="constraint allows"):
        grammar.accept_token(four)
    assert grammar.try_accept_tokens([one, two, END])
    assert grammar.current_token == END
    grammar.rollback(3)
    assert masks(grammar) == [{one, three}]


def test_a_draft_that_is_dropped_leaves_no_trace(manager):
    one, two, three = encode("123")
    # After 1, the budget rules out another, and min_tokens the end.
    req = admit(manager, regex="1+|1?22|333", max_new_tokens=4, min_new_tokens=1)
    assert tree_masks(req.grammar, [0, *[one] * 4], [1, 2, 3, 4, -1], [-1] * 5)[4] == {END}
    with pytest.raises(ValueError, match="constraint allows"):
        req.grammar.accept_token(END)
    assert commit(req, [two, two, END]) == "stop"
    req = admit(manager, regex="1+|2{9}", max_new_tokens=4)
    assert commit(req, [one, END]) == "length"
    req = admit(manager, regex="(13){2,}", stop="1")
    assert commit(req, [one, three, one]) is None
    assert commit(req, [three, one, three]) == "stop"


def test_a_stop_string_ends_a_turn_after_its_reasoning(manager):
    source = THINKING.replace("<hm>", "<issue_start>").replace("</hm>", "<issue_closed>")
    turn = Turn.of(source, {}, [], reasoning_tokens=99)
    req = admit(manager, structural_tag=turn.text, stop=".", skip_special_tokens=False)
    assert commit(req, encode("<issue_start>So.")) is None
    assert commit(req, encode("<issue_closed>Yes.")) == "stop"


def test_a_request_that_loses_its_output_starts_again(manager):
    req = admit(manager, regex="12")
    commit(req, encode("1"))
    req.reset_for_retract()
    assert masks(req.grammar) == [spelling("2")]
    req.input_embeds = [[0.0]]
    req.reset_for_retract()
    assert masks(req.grammar) == [spelling("1")]


def test_a_server_that_only_prefills_has_no_budget():
    with serving(mode=DisaggregationMode.PREFILL) as manager:
        assert masks(admit(manager, regex="123", max_new_tokens=1).grammar) == [spelling("1")]


def test_sglang_keeps_no_second_cache_and_flushes_ours(manager):
    add(manager, "regex", "1")
    assert not manager.grammar_backend.cache
    assert len(manager.grammar_backend._indexes)
    manager.clear()
    assert not len(manager.grammar_backend._indexes)


def test_the_servers_settings_apply():
    with serving({0, END}, constrained_json_disable_any_whitespace=True) as manager:
        assert not admits(add(manager, "json_schema", JSON), '{"n": 7}')
        grammar = add(manager, "json_schema", JSON)
        take(grammar, '{"n":7}')
        assert masks(grammar) == [{0, END}]
    with (
        pytest.raises(ts.Error, match="whitespace-pattern"),
        serving(constrained_json_whitespace_pattern=" ?"),
    ):
        pass


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (BaseGrammarObject, "fill_vocab_mask"),
        (Req, "update_finish_state"),
        (OpenAIServingChat, "_process_messages"),
    ],
)
def test_another_interface_stops_the_start_up(owner, name):
    load_plugins()
    with (
        mock.patch.object(owner, name, reshaped),
        pytest.raises(ts.Error, match=r"not fit this SGLang.*\(other\)"),
        serving(),
    ):
        pass


def test_the_operators_limits_apply(monkeypatch):
    monkeypatch.setenv("TOKENSIEVE_LIMITS", "enum_values=1")
    with serving() as manager:
        assert "enum_values=1" in admit(manager, json_schema='{"enum": [1, 2]}').to_finish.message


def test_a_reasoning_model_thinks_first_within_the_budget():
    closing = encode("</think>")
    with serving(reasoning_parser="deepseek-r1") as manager:
        assert admits(add(manager, "regex", "1"), "1")
        req = admit(manager, True, regex="1")
        assert END not in masks(req.grammar)[0]
        take(req.grammar, "Hm")
        take(req.grammar, "</think>")
        assert masks(req.grammar) == [spelling("1")]
        req.grammar.rollback(len(encode("Hm") + closing))
        assert commit(req, [*closing, *encode("1"), END]) == "stop"

        req = admit(manager, True, regex="1", max_new_tokens=len(closing) + 3, stop="2")
        assert commit(req, encode("22")) is None
        assert masks(req.grammar) == [{closing[0]}]
        assert commit(req, closing + encode("1")) == "length"


def test_reasoning_that_may_be_skipped():
    opener = mock.patch.object(DeepSeekR1Detector, "get_optional_think_start_token_id")
    with opener as method:
        method.return_value = 5
        with serving(reasoning_parser="deepseek-r1") as manager:
            grammar = add(manager, "regex", "1", True)
    assert masks(grammar) == [spelling("1") | {5}]
    assert admits(grammar, "1")
    grammar.rollback(2)
    grammar.accept_token(5)
    take(grammar, "2</think>")
    assert admits(grammar, "1")


def test_no_call_starts_unchecked_in_the_reasoning():
    with serving(reasoning_parser="qwen3") as manager:
        grammar = add(manager, "regex", "1", True)
    *start, last = encode("<tool_call>")
    for token in start:
        grammar.accept_token(token)
    assert last not in masks(grammar)[0]


def test_strict_thinking_closes_at_its_budget(monkeypatch):
    monkeypatch.setenv("SGLANG_MAX_THINK_TOKENS", "2")
    with serving(reasoning_parser="deepseek-r1", enable_strict_thinking=True) as manager:
        grammars = [admit(manager, True).grammar, add(manager, "regex", "1", True)]
        for grammar in grammars:
            take(grammar, "12")
        assert masks(*grammars) == [{encode("</think>")[0]}] * 2


@pytest.mark.parametrize(
    ("kind", "source", "good", "bad"),
    [
        ("json_schema", JSON, '{"n": 7}', '{"n": 8}'),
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
    with mock.patch.dict(INKLING_SPECIAL_TOKEN_IDS, ids), serving() as manager:
        frame = InklingAnswerFrame()
        manager.grammar_backend.reserve_framing_tokens(frame.framing_token_ids())
        framing = partial(frame.structural_tag, in_answer_block=False, max_think_tokens=2)
        answer = add(manager, kind, source)
        grammar = manager.grammar_backend.compile_framed_grammar(answer, framing)
    assert masks(grammar) == [{message}]
    assert grammar.try_accept_tokens([message, thinking, *encode("12")])
    assert masks(grammar) == [{end}]
    assert grammar.try_accept_tokens([end, message, text])
    assert not grammar.try_accept_tokens([*encode(bad), end])
    assert grammar.try_accept_tokens([*encode(good), end, END])
