"""The adapters in vLLM's own process. `scripts/test-hosts vllm` runs these.

A real `LLM` writes what it can. Stand-ins drive only what vLLM's CPU runner refuses (speculation
and logits processors), and the grammars that it writes for models that are too large to run here.
"""

import json
import os
from contextlib import nullcontext
from importlib.util import find_spec
from itertools import chain
from types import SimpleNamespace
from unittest import mock

import jsonschema
import numpy as np
import pytest

if find_spec("vllm") is None:
    pytest.skip("needs vLLM: run scripts/test-hosts vllm", allow_module_level=True)

import torch
import xgrammar
from mistral_common.protocol.instruct.tool_calls import Tool as MistralTool
from mistral_common.protocol.instruct.tool_calls import ToolChoiceEnum
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from serving_cases import (
    AMBIGUOUS,
    DASHES,
    END,
    EVERYTHING,
    SCHEMA,
    UNSTATED,
    WIDTH,
    allowed,
    decode,
    encode,
    reshaped,
    spelling,
    xgrammar_takes,
)
from support import models
from support.models import SMOLLM, packaged, tokenizer
from vllm import LLM, plugins
from vllm.config import StructuredOutputsConfig
from vllm.entrypoints.openai.chat_completion.protocol import (
    ChatCompletionNamedToolChoiceParam,
    ChatCompletionRequest,
    ChatCompletionToolsParam,
)
from vllm.exceptions import VLLMValidationError
from vllm.parser.parser_manager import ParserManager
from vllm.reasoning import ReasoningParserManager
from vllm.reasoning.basic_parsers import BaseThinkingReasoningParser
from vllm.renderers.online_renderer import OnlineRenderer
from vllm.sampling_params import BeamSearchParams, SamplingParams, StructuredOutputsParams
from vllm.tokenizers import get_tokenizer
from vllm.tool_parsers import structural_tag_registry as tags
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar
from vllm.v1.worker.gpu.sample import logits_processor as processors

import tokensieve as ts
from tokensieve._hosts import vllm as adapter
from tokensieve._hosts.serving import ServerCache

PROCESSOR = ["tokensieve.vllm:LogitsProcessor"]
MODEL = SimpleNamespace(
    model=SMOLLM,
    tokenizer=None,
    tokenizer_mode="hf",
    tokenizer_revision=None,
    trust_remote_code=False,
    runner_type="generate",
    skip_tokenizer_init=False,
    is_diffusion=False,
    max_model_len=100,
    hf_config=SimpleNamespace(model_type="llama"),
    get_vocab_size=lambda: WIDTH,
)


@pytest.fixture(scope="module", autouse=True)
def tokenizer_folder(tmp_path_factory):
    # To fetch a tokenizer by name, vLLM imports its model code.
    MODEL.tokenizer = str(tmp_path_factory.mktemp("tokenizer"))
    tokenizer(SMOLLM).save_pretrained(MODEL.tokenizer)


def load_plugins(**environment):
    with mock.patch.dict(os.environ, environment), mock.patch.object(plugins, "plugins_loaded", 0):
        plugins.load_general_plugins()


@pytest.fixture(scope="module", autouse=True)
def methods():
    """One of vLLM's methods at first, after its plug-ins have loaded, and after opting in twice."""
    found = [StructuredOutputManager.grammar_init]
    for setting in ("", "1", "1"):
        load_plugins(TOKENSIEVE_VLLM=setting)
        found.append(StructuredOutputManager.grammar_init)
    return found


def test_nothing_changes_until_the_user_opts_in(methods):
    first, loaded, opted_in, again = methods
    assert first is loaded is not opted_in is again


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (SamplingParams, "_validate_structured_outputs"),
        (StructuredOutputManager, "grammar_init"),
        (StructuredOutputManager, "__init__"),
        (StructuredOutputGrammar, "fill_bitmask"),
        (OnlineRenderer, "preprocess_chat"),
        (ParserManager, "get_parser"),
    ],
)
def test_a_seam_that_has_moved_stops_the_start_up(owner, name):
    with (
        mock.patch.object(owner, name, reshaped),
        mock.patch.object(adapter, "_install", adapter._install.__wrapped__),
        # The rest of vLLM has been wrapped once already.
        mock.patch("tokensieve._hosts.seams.setattr", create=True),
        pytest.raises(ts.Error, match=r"not fit this vLLM: .*(other|lacks).*unset TOKENSIEVE_VLLM"),
    ):
        load_plugins(TOKENSIEVE_VLLM="1")


def test_a_moved_seam_of_the_processor_stops_the_start_up():
    with (
        mock.patch.object(processors.LogitsProcessor, "apply", reshaped),
        pytest.raises(ts.Error, match=r"not fit this vLLM.*\(other\)"),
    ):
        from tokensieve.vllm import LogitsProcessor  # noqa: F401


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("VLLM_USE_RUST_FRONTEND", "1", "Rust front end"),
        ("TOKENSIEVE_CACHE_MB", "1G", "TOKENSIEVE_CACHE_MB"),
        ("TOKENSIEVE_LIMITS", "1G", "TOKENSIEVE_LIMITS"),
    ],
)
def test_a_bad_setting_stops_the_start_up(name, value, reason):
    with mock.patch.object(adapter, "_install", adapter._install.__wrapped__):
        load_plugins(TOKENSIEVE_VLLM="0", **{name: value})
        with pytest.raises(ts.Error, match=reason):
            load_plugins(TOKENSIEVE_VLLM="1", **{name: value})


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("tokensieve",), "needs --enable-auto-tool-choice"),
        (("hermes", "tokensieve", True), "needs --tool-call-parser tokensieve"),
        (("tokensieve", None, True, "gpt-oss", True), "use --tool-call-parser openai"),
    ],
)
def test_parsers_that_cannot_work_stop_the_start_up(flags, reason):
    with pytest.raises(ts.Error, match=reason):
        ParserManager.get_parser(*flags)


def test_the_calls_of_vllms_own_parsers_are_strict():
    tools = [{"type": "function", "function": {"name": "pick", "parameters": SCHEMA}}]
    request = ChatCompletionRequest(messages=[], tools=tools)
    ParserManager.get_parser("hermes", None, True)(tokenizer(SMOLLM)).adjust_request(request)
    tag = ts.StructuralTag(request.structured_outputs.structural_tag)
    call = '<tool_call>\n{"name": "pick", "arguments": {"n": %d}}\n</tool_call>'
    assert [tag.matches(call % n) for n in (7, 8)] == [True, False]


@pytest.mark.parametrize(
    ("name", "level", "choice", "is_refused"),
    [
        ("hermes", None, "auto", False),
        ("xlam", None, "auto", True),
        ("xlam", None, "required", False),
        ("xlam", None, "none", False),
        ("xlam", "function", "auto", False),
    ],
)
def test_calls_that_vllms_own_parser_leaves_free_are_refused(name, level, choice, is_refused):
    from tokensieve._hosts.vllm.parser import check_calls_are_enforced

    tools = [{"type": "function", "function": {"name": "pick", "parameters": SCHEMA}}]
    request = ChatCompletionRequest(messages=[], tools=tools, tool_choice=choice)
    parser = ParserManager.get_parser(name, None, True, tool_strict_level=level)
    parser(tokenizer(SMOLLM), request.tools).adjust_request(request)
    with pytest.raises(Exception, match="cannot enforce") if is_refused else nullcontext():
        check_calls_are_enforced(parser, request)


class Issues(BaseThinkingReasoningParser):
    start_token, end_token = "<issue_start>", "<issue_closed>"


ANSWERING = "<issue_start><issue_closed>"


@pytest.fixture(scope="module")
def llm():
    """In this process, with one of vLLM's reasoning parsers and a cache that few requests fit."""
    ReasoningParserManager.register_module("issues", module=Issues)
    with mock.patch.dict(os.environ, VLLM_ENABLE_V1_MULTIPROCESSING="0"):
        yield LLM(
            SMOLLM,
            dtype="float32",
            enforce_eager=True,
            max_model_len=48,
            block_size=32,
            kv_cache_memory_bytes=10**8,
            num_gpu_blocks_override=4,
            async_scheduling=True,
            reasoning_parser="issues",
            structured_outputs_config={"backend": "xgrammar", "disable_any_whitespace": True},
        )


def params(wanted, **settings):
    outputs = StructuredOutputsParams(**wanted)
    return SamplingParams(structured_outputs=outputs, temperature=0, **settings)


def test_greedy_tokens_are_those_of_transformers(llm):
    prompts = ["def fib(n):", "Once upon a time, " + "far away, " * 6]
    for reply in llm.generate(prompts, SamplingParams(temperature=0, max_tokens=6)):
        prompt, output = reply.prompt_token_ids, list(reply.outputs[0].token_ids)
        logits = models.model(SMOLLM)(torch.tensor([prompt + output])).logits
        assert logits[0, len(prompt) - 1 : -1].argmax(1).tolist() == output


def test_preempted_requests_are_closed_within_the_context_and_a_bad_one_fails_alone(llm):
    prompts = [f"{n}{' and so on' * 8}{ANSWERING}" for n in range(3)]
    wanted = [params({"regex": "1{3,}[.]"}, max_tokens=None, logit_bias={encode("1")[0]: 100})] * 2
    preempt = mock.patch.object(
        Scheduler, "_preempt_request", autospec=True, side_effect=Scheduler._preempt_request
    )
    with preempt as preempted, mock.patch("tokensieve._hosts.vllm.backend.LOG") as log:
        *good, bad = llm.generate(prompts, [*wanted, params({"regex": "123"}, max_tokens=2)])
    assert preempted.called
    for reply in good:
        [output] = reply.outputs
        assert output.text == "1" * (47 - len(reply.prompt_token_ids)) + "."
        assert output.finish_reason == "length"
    assert bad.outputs[0].finish_reason == "error"
    assert "max_tokens=2 is too small" in log.warning.call_args.args[-1]


def test_reasoning_that_vllm_parses_is_closed_in_time(llm):
    wanted = params({"json": SCHEMA}, max_tokens=12, skip_special_tokens=False)
    [reply] = llm.generate("<issue_start>Once upon a time", wanted)
    reasoning, answer = reply.outputs[0].text.split("<issue_closed>")
    assert reasoning
    assert " " not in answer
    jsonschema.validate(json.loads(answer), SCHEMA)
    assert reply.outputs[0].finish_reason == "length"


def test_reasoning_that_ends_by_itself_starts_the_constraint(llm):
    bias = {encode("<issue_closed>")[0]: 100}
    [reply] = llm.generate("<issue_start>", params({"regex": "12"}, logit_bias=bias))
    assert (reply.outputs[0].text, reply.outputs[0].finish_reason) == ("12", "stop")


def test_beam_search(llm):
    wanted = StructuredOutputsParams(regex="(?![0-7])[0-9]")
    search = BeamSearchParams(beam_width=2, max_tokens=3, structured_outputs=wanted)
    [found] = llm.beam_search([{"prompt": "A"}], search)
    texts = {decode(beam.tokens) for beam in found.sequences}
    assert texts
    assert texts <= {"A8", "A9"}


def test_speculation_masks_each_draft_and_rolls_back():
    config = SimpleNamespace(
        model_config=MODEL,
        structured_outputs_config=StructuredOutputsConfig(),
        parallel_config=SimpleNamespace(distributed_executor_backend="external_launcher"),
        scheduler_config=SimpleNamespace(max_num_seqs=4),
        speculative_config=None,
        num_speculative_tokens=3,
        num_spec_tokens_for_verification=3,
    )
    manager = StructuredOutputManager(config)
    wanted = params({"regex": "1[23]|1444"}, max_tokens=3)
    wanted.update_from_generation_config({}, END)
    request = Request("request", encode("Hi"), wanted, None)
    manager.grammar_init(request)

    one, two, four = (encode(digit)[0] for digit in "124")
    start, middle = {one}, spelling("2", "3")
    for drafts, rows in [
        ([one, two, END], [start, middle, {END}, EVERYTHING]),
        ([one, four, two], [start, middle, EVERYTHING, EVERYTHING]),
        ([one, -1, -1], [start, middle, EVERYTHING, EVERYTHING]),
    ]:
        masks = manager.grammar_bitmask({"request": request}, ["request"], {"request": drafts})
        assert list(map(allowed, masks)) == rows
    assert manager.trim_spec_tokens(request, [one, four, two]) == [one, four]
    assert not manager.accept_tokens(request, [one, four])
    assert manager.accept_tokens(request, [one, two, END])
    assert request.structured_output_request.grammar.is_terminated()


@pytest.fixture(scope="module")
def cache():
    return ServerCache(tokenizer(SMOLLM), WIDTH)


def admits(cache, tag, text):
    return cache.guard(tag, "structural_tag", [END]).accept([*encode(text), END])


@pytest.mark.parametrize("model", sorted(tags.SUPPORTED_STRUCTURAL_TAG_MODELS))
def test_the_tool_calls_of_each_model_family(cache, model):
    def tag(choice):
        function = {"name": "pick", "parameters": SCHEMA, "strict": True}
        tool = ChatCompletionToolsParam(function=function)
        text = tags.get_model_structural_tag(model, [tool], choice, False).model_dump_json()
        # Ergo's markers must be tokens.
        return text.replace("<ctrl3>", "<repo_name>").replace("<ctrl4>", "<file_sep>")

    assert not admits(cache, tag("required"), "")
    if model != "ergo":
        named = ChatCompletionNamedToolChoiceParam(function={"name": "pick"})
        calls = ts.StructuralTag(tag(named), whitespace="spaced").examples(2)
        for source in map(tag, ("required", named, "auto")):
            taken = [call for call in calls if xgrammar_takes(source, call)]
            assert taken
            assert all(admits(cache, source, call) for call in taken)


def test_mistrals_own_grammars(tmp_path):
    tekken = json.loads(packaged("mistral_common", "data", "tekken_240911.json").read_text())
    names = [each["token_str"].value for each in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
    names += ["[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]"]
    tekken["special_tokens"] = [
        {"rank": rank, "token_str": name, "is_control": True} for rank, name in enumerate(names)
    ]
    tekken["config"]["version"] = "v13"
    tekken.pop("multimodal", None)
    (tmp_path / "tekken.json").write_text(json.dumps(tekken))
    words = get_tokenizer(str(tmp_path), tokenizer_mode="mistral")
    cache = ServerCache(words, 131072)
    tool = MistralTool(function={"name": "pick", "parameters": SCHEMA, "strict": True})

    def spelled(part):
        is_named = part in names
        return [names.index(part)] if is_named else words.encode(part, add_special_tokens=False)

    for variant, thought in [
        ("base", []),
        ("think", ["[THINK]", "Hm", "[/THINK]"]),
        ("plain_text_think", ["<think>Hm</think>"]),
    ]:
        template = packaged("mistral_common", "guidance", "data", f"{variant}_grammar.lark.jinja")
        lark = words.grammar_factory.get_lark_from_jinja(
            template.read_text(), ToolChoiceEnum.required, [tool], None, True, False, False
        )
        for n in (7, 8):
            parts = [*thought, "[TOOL_CALLS]", "pick", "[ARGS]", json.dumps({"n": n}), "</s>"]
            assert cache.guard(lark, "grammar").accept(chain(*map(spelled, parts))) == (n == 7)


def test_coheres_own_grammars(cache):
    # This is how its parser writes each tool.
    word = {"type": "string", "pattern": "^[a-c]+$"}
    ebnf = str(xgrammar.Grammar.from_json_schema({"type": "array", "items": word, "minItems": 2}))
    tag = json.dumps({"type": "structural_tag", "format": {"type": "grammar", "grammar": ebnf}})
    assert admits(cache, tag, '["a", "bc"]')
    assert not admits(cache, tag, '["a", "d"]')


class Runner:
    """Holds requests in slots and lays out a step, as vLLM's model runner does."""

    def __init__(self):
        def lengths():
            return SimpleNamespace(np=np.zeros(4, np.int32))

        self.states = SimpleNamespace(
            device=torch.device("cpu"),
            max_num_reqs=4,
            vocab_size=WIDTH,
            all_token_ids=SimpleNamespace(gpu=torch.zeros(4, 200, dtype=torch.int32)),
            prompt_len=lengths(),
            prefill_len=lengths(),
            total_len=None,
        )
        config = SimpleNamespace(model_config=MODEL)
        [self.processor] = processors.build_custom_logits_processors(
            config, self.states, False, PROCESSOR
        )
        self.sequences = {}

    def add(self, slot, output=(), **extra_args):
        params = SamplingParams(extra_args=extra_args)
        params.update_from_generation_config({}, END)
        self.sequences[slot] = encode("Say it:")
        self.states.prompt_len.np[slot] = len(self.sequences[slot])
        self.sequences[slot] += output
        self.states.prefill_len.np[slot] = len(self.sequences[slot])
        return self.processor.add_request(slot, params)

    def step(self, *slots, drafts=(), unread=0, banned=()):
        """The ids that each row of logits still allows."""
        rows = []
        for slot in slots:
            tokens = self.sequences[slot]
            self.states.all_token_ids.gpu[slot, : len(tokens)] = torch.tensor(tokens)
            last = len(tokens) - 1 - unread
            rows += [(slot, n, token, last + n) for n, token in enumerate([tokens[last], *drafts])]
        owners, offsets, inputs, positions = torch.tensor(rows).T
        context = processors.LogitsContext(
            owners, torch.tensor(slots), np.array(slots), offsets, inputs, positions, None
        )
        logits = torch.zeros(len(rows), WIDTH)
        logits[:, list(banned)] = -torch.inf
        logits = self.processor.apply(logits, context)
        return [set(row.isfinite().nonzero()[:, 0].tolist()) for row in logits]


@pytest.fixture(scope="module")
def runner():
    return Runner()


def test_the_processor_follows_reordered_and_recycled_slots(runner):
    assert runner.add(0, tokensieve_regex="12")
    assert not runner.add(1, other="argument")
    assert runner.add(2, tokensieve_choice=["3", "4"])
    assert runner.step(2, 1, 0) == [spelling("3", "4"), EVERYTHING, spelling("1")]
    runner.sequences[0] += encode("1")
    runner.sequences[2] += encode("4")
    assert runner.step(0, 2) == runner.step(0, 2) == [spelling("2"), {END}]
    runner.sequences[2].append(END)
    assert not runner.add(0)
    assert runner.step(0, 2) == [EVERYTHING, {END}]


def test_the_processor_resumes_a_request_through_a_chunked_prefill(runner):
    runner.add(3, encode('{"n": 9'), tokensieve_json=SCHEMA)
    runner.step(3, unread=2)
    assert runner.step(3) == [spelling("1", "8")]


def test_the_processor_invents_no_keys(runner):
    runner.add(0, encode('{"a": 1'), tokensieve_json=UNSTATED)
    [tokens] = runner.step(0)
    assert spelling("}") <= tokens
    assert not spelling(",") & tokens


def test_earlier_bans_never_leave_the_processor_an_empty_row(runner):
    runner.add(0, encode("1"), tokensieve_regex="1")
    runner.add(1, encode("1"), tokensieve_regex="1+")
    # This is what `min_tokens` does.
    assert runner.step(0, 1, banned=[END]) == [{END}, spelling("1")]
    runner.add(0, tokensieve_regex="1")
    [[filler]] = runner.step(0, banned=encode("1"))
    assert filler != END
    runner.sequences[0].append(filler)
    assert runner.step(0) == runner.step(0, banned=[filler]) == [{filler}]


def test_no_failure_to_compile_stops_the_processors_engine(runner):
    with mock.patch.object(ts.IndexCache, "compile", side_effect=MemoryError):
        assert runner.add(0, tokensieve_regex="1?")
    assert END not in runner.step(0)[0]


def test_the_operators_limits_reach_the_processors_front_end(monkeypatch):
    monkeypatch.setenv("TOKENSIEVE_LIMITS", "enum_values=1")
    from tokensieve.vllm import LogitsProcessor

    with pytest.raises(ValueError, match="enum_values=1"):
        LogitsProcessor.validate_params(
            SamplingParams(extra_args={"tokensieve_choice": ["a", "b"]})
        )


def test_the_processor_masks_each_draft(runner):
    runner.add(0, tokensieve_grammar='root ::= "123"')
    assert runner.step(0, drafts=encode("12")) == [spelling(digit) for digit in "123"]
    *rows, unused = runner.step(0, drafts=encode("13"))
    assert rows == [spelling(digit) for digit in "12"]
    assert unused
    runner.sequences[0] += encode("123")
    assert runner.step(0) == [{END}]


@pytest.mark.parametrize(
    ("output", "arguments"),
    [
        ("", {"tokensieve_regex": r"\x04"}),
        ("2", {"tokensieve_regex": "1"}),
        (DASHES * 50, {"tokensieve_grammar": AMBIGUOUS}),
    ],
    ids=["unspellable", "overruled", "ambiguous"],
)
def test_a_request_that_fails_in_the_processor_never_looks_finished(runner, output, arguments):
    runner.add(0, encode(output), **arguments)
    runner.add(1, tokensieve_regex="1")
    for _ in range(3):
        [filler], other = runner.step(0, 1)
        assert filler != END
        assert decode([filler]) == ""
        assert other == spelling("1")
        runner.sequences[0].append(filler)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"tokensieve_regex": "("}, "never closed|unclosed|missing"),
        ({"tokensieve_regex": 5}, "must be a string"),
        ({"tokensieve_choice": [1]}, "list of strings"),
        ({"tokensieve_schema": "{}"}, "exactly one of tokensieve_json"),
        ({"tokensieve_regex": "a", "tokensieve_json": "{}"}, "exactly one"),
    ],
)
def test_the_processor_refuses_bad_arguments_at_the_door(arguments, reason):
    validate = processors.build_custom_logits_processors_params_validator(PROCESSOR)
    validate(SamplingParams(extra_args={"tokensieve_json": "{}"}))
    with pytest.raises(VLLMValidationError, match=reason):
        validate(SamplingParams(extra_args=arguments))
