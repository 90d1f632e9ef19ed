"""vLLM's own plug-in loader, validation, manager and processor loader drive the adapters.

scripts/test-servers runs these. Only the model's configuration and the scheduler are stand-ins.
"""

import json
import os
from importlib.util import find_spec
from itertools import chain
from types import SimpleNamespace
from unittest import mock

import jsonschema
import numpy as np
import pytest

if find_spec("vllm") is None:
    pytest.skip("needs vLLM: run scripts/test-servers", allow_module_level=True)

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
from support.models import SMOLLM, packaged, tokenizer
from vllm import plugins
from vllm.config import StructuredOutputsConfig
from vllm.entrypoints.generate.beam_search.offline import BeamSearchOfflineMixin
from vllm.entrypoints.openai.chat_completion.protocol import (
    ChatCompletionNamedToolChoiceParam,
    ChatCompletionToolsParam,
)
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.tool_parsers import structural_tag_registry as tags
from vllm.v1.request import Request
from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar
from vllm.v1.worker.gpu.sample import logits_processor as processors

import tokensieve as ts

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
    max_logprobs=20,
    hf_config=SimpleNamespace(model_type="llama"),
    get_vocab_size=lambda: WIDTH,
)


@pytest.fixture(scope="module", autouse=True)
def tokenizer_folder(tmp_path_factory):
    # To fetch a tokenizer by name, vLLM imports its model code.
    MODEL.tokenizer = str(tmp_path_factory.mktemp("tokenizer"))
    tokenizer(SMOLLM).save_pretrained(MODEL.tokenizer)


def patched_methods():
    return SamplingParams._validate_structured_outputs, StructuredOutputManager._get_backend


def load_plugins(**environment):
    with mock.patch.dict(os.environ, environment), mock.patch.object(plugins, "plugins_loaded", 0):
        plugins.load_general_plugins()


@pytest.fixture(scope="module", autouse=True)
def methods():
    """vLLM's methods at first, after its plug-ins have loaded, and after opting in."""
    first = patched_methods()
    load_plugins(TOKENSIEVE_VLLM="")
    second = patched_methods()
    load_plugins(TOKENSIEVE_VLLM="1")
    load_plugins(TOKENSIEVE_VLLM="1")
    return first, second, patched_methods()


class Engine:
    """Takes requests as vLLM's front end does, and calls the manager as its scheduler does."""

    def __init__(self, drafts=0, **settings):
        self.settings = StructuredOutputsConfig(**settings)
        config = SimpleNamespace(
            model_config=MODEL,
            structured_outputs_config=self.settings,
            parallel_config=SimpleNamespace(distributed_executor_backend="uni"),
            scheduler_config=SimpleNamespace(max_num_seqs=160),
            speculative_config=None,
            num_speculative_tokens=drafts,
            num_spec_tokens_for_verification=drafts,
        )
        self.manager = StructuredOutputManager(config)

    def add(self, stops=(), prompt="Hi", **wanted):
        outputs = StructuredOutputsParams(**wanted)
        params = SamplingParams(structured_outputs=outputs, stop_token_ids=list(stops))
        params.verify(MODEL, None, self.settings, self.manager.tokenizer)
        params.update_from_generation_config({}, END)
        # The engine is another process.
        params = MsgpackDecoder(SamplingParams).decode(MsgpackEncoder().encode(params))
        request = Request("request", encode(prompt), params, None)
        self.manager.grammar_init(request)
        request.structured_output_request._grammar.exception()
        return request

    def masks(self, *requests, drafts=()):
        by_name = {str(number): request for number, request in enumerate(requests)}
        proposed = {name: list(drafts) for name in by_name}
        return self.manager.grammar_bitmask(by_name, list(by_name), proposed)

    def allowed(self, request):
        return allowed(self.masks(request)[0])

    def take(self, request, tokens):
        request.append_output_token_ids(tokens)
        return self.manager.accept_tokens(request, tokens)

    def admits(self, request, text):
        return all(
            token in self.allowed(request) and self.take(request, [token])
            for token in [*encode(text), END]
        )


def grammar(request):
    return request.structured_output_request.grammar


@pytest.fixture(scope="module")
def engine():
    engine = Engine()
    yield engine
    engine.manager.clear_backend()


def test_nothing_changes_until_the_user_opts_in(methods):
    first, installed, opted_in = methods
    assert installed == first
    assert not set(opted_in) & set(first)


def test_the_seams_decide_and_not_the_version():
    with mock.patch("vllm.__version__", "9.0.0"):
        load_plugins(TOKENSIEVE_VLLM="1")
    for owner, name in [
        (StructuredOutputManager, "_get_backend"),
        (SamplingParams, "_validate_structured_outputs"),
        (StructuredOutputGrammar, "fill_bitmask"),
    ]:
        with mock.patch.object(owner, name, reshaped):
            load_plugins(TOKENSIEVE_VLLM="0")
            with pytest.raises(ts.Error, match=r"not fit this vLLM.*\(other\).*unset TOKENSIEVE"):
                load_plugins(TOKENSIEVE_VLLM="1")
    with (
        mock.patch.object(processors.LogitsProcessor, "apply", reshaped),
        pytest.raises(ts.Error, match=r"not fit this vLLM.*\(other\)"),
    ):
        from tokensieve.vllm import LogitsProcessor  # noqa: F401


def test_the_rust_front_end_is_refused():
    with pytest.raises(ts.Error, match="Rust front end"):
        load_plugins(TOKENSIEVE_VLLM="1", VLLM_USE_RUST_FRONTEND="1")


@pytest.mark.parametrize(
    ("wanted", "good", "bad"),
    [
        ({"json": SCHEMA}, '{"n": 21}', '{"n": 22}'),
        ({"json": json.dumps(SCHEMA)}, '{"n":7}', "{}"),
        ({"json": UNSTATED}, '{"a": null}', '{"a": null, "b": 1}'),
        ({"json": {**UNSTATED, "additionalProperties": True}}, '{"a": 1, "b": 1}', '{"a": ""}'),
        ({"json_object": True}, '{"a": [1]}', "[1]"),
        ({"json_object": True, "disable_additional_properties": True}, '{"a": 1}', "1"),
        ({"json": SCHEMA, "disable_any_whitespace": True}, '{"n":7}', '{"n": 7}'),
        (
            {"json": {"properties": {"a": {}}}, "disable_additional_properties": True},
            "{}",
            '{"b":1}',
        ),
        ({"regex": r"\d+é"}, "12é", "12"),
        ({"regex": ""}, "", "a"),
        ({"choice": ["a.b", "é"]}, "a.b", "axb"),
        ({"grammar": GBNF}, "((x))", "((x)"),
        ({"grammar": LARK}, "(::=)", "(x))"),
        ({"structural_tag": LEGACY_TAG}, 'So <f>{"n": 7}</f>.', 'So <f>{"n": 8}</f>.'),
        ({"structural_tag": TAG}, '<f>{"n": 7}</f>', '<f>{"n": 7}'),
    ],
)
def test_each_kind_of_request(engine, wanted, good, bad):
    assert engine.admits(engine.add(**wanted), good)
    assert not engine.admits(engine.add(**wanted), bad)


@pytest.mark.parametrize("model", sorted(tags.SUPPORTED_STRUCTURAL_TAG_MODELS))
def test_the_tool_calls_of_each_model_family(engine, model):
    tool = ChatCompletionToolsParam(function={"name": "pick", "parameters": SCHEMA, "strict": True})
    for choice in ("auto", "required"):
        tag = tags.get_model_structural_tag(model, [tool], choice, reasoning=False)
        # Ergo's markers must be tokens.
        text = (
            tag.model_dump_json().replace("<ctrl3>", "<repo_name>").replace("<ctrl4>", "<file_sep>")
        )
        request = engine.add(structural_tag=text)
        first = engine.allowed(request)
        assert first
        assert choice == "auto" or END not in first


@pytest.mark.parametrize("model", sorted(tags.SUPPORTED_STRUCTURAL_TAG_MODELS - {"ergo"}))
def test_a_call_that_the_default_engine_takes_needs_no_strict_tool(engine, model):
    def tag(strict, choice):
        function = {"name": "pick", "parameters": SCHEMA, "strict": strict}
        tool = ChatCompletionToolsParam(function=function)
        return tags.get_model_structural_tag(model, [tool], choice, False).model_dump_json()

    named = ChatCompletionNamedToolChoiceParam(function={"name": "pick"})
    calls = ts.StructuralTag(tag(True, named), whitespace="spaced").examples(2)
    for source in (tag(None, "required"), tag(None, named), tag(True, "auto")):
        taken = [call for call in calls if xgrammar_takes(source, call)]
        assert taken
        assert all(engine.admits(engine.add(structural_tag=source), call) for call in taken)


def test_the_servers_options_apply_to_every_request():
    engine = Engine(backend="xgrammar", disable_any_whitespace=True)
    assert engine.admits(engine.add(json=SCHEMA), '{"n":7}')
    assert not engine.admits(engine.add(json=SCHEMA), '{"n": 7}')


# Above 128 requests, vLLM fills masks from a pool of threads.
@pytest.mark.parametrize("count", [3, 140])
def test_a_batch_of_random_walks_ends_valid(engine, count):
    requests = [engine.add(json=SCHEMA, disable_any_whitespace=n % 2 == 0) for n in range(count)]
    rng = np.random.default_rng(0)
    while not all(grammar(request).is_terminated() for request in requests):
        for request, row in zip(requests, engine.masks(*requests), strict=True):
            if not grammar(request).is_terminated():
                assert engine.take(request, [int(rng.choice(sorted(allowed(row))))])
    for request in requests:
        jsonschema.validate(json.loads(decode(list(request.output_token_ids))), SCHEMA)


def test_speculation_masks_each_draft_and_rolls_back():
    engine = Engine(drafts=3)
    request = engine.add(regex="1[23]")
    one, two, four = (encode(digit)[0] for digit in "124")
    start, middle = {one}, spelling("2", "3")
    for drafts, rows in [
        ([one, two, END], [start, middle, {END}, EVERYTHING]),
        ([one, four, two], [start, middle, EVERYTHING, EVERYTHING]),
        ([one, -1, -1], [start, middle, EVERYTHING, EVERYTHING]),
    ]:
        assert list(map(allowed, engine.masks(request, drafts=drafts))) == rows
    assert engine.manager.trim_spec_tokens(request, [one, four, two]) == [one, four]
    assert not engine.take(request, [one, four])
    assert engine.take(request, [one, two, END])
    assert grammar(request).is_terminated()
    grammar(request).rollback(2)
    assert engine.allowed(request) == middle
    grammar(request).reset()
    assert engine.allowed(request) == start


def test_stop_tokens_belong_to_one_request(engine):
    [two], [three], special = encode("2"), encode("3"), 0
    stopping, plain = engine.add([two, special], regex="[23]"), engine.add(regex="[23]")
    assert list(map(allowed, engine.masks(stopping, plain))) == [{three}, {two, three}]
    assert engine.take(stopping, [three])
    assert engine.take(plain, [three])
    assert list(map(allowed, engine.masks(stopping, plain))) == [{END, two, special}, {END}]


def test_the_constraint_starts_after_reasoning():
    from vllm.reasoning import ReasoningParserManager
    from vllm.reasoning.basic_parsers import BaseThinkingReasoningParser

    class Parser(BaseThinkingReasoningParser):
        start_token, end_token = "<issue_start>", "<issue_closed>"

    ReasoningParserManager.register_module("issues", module=Parser)
    engine = Engine(reasoning_parser="issues")
    assert engine.admits(engine.add(regex="1"), "<issue_start>Hm.<issue_closed>1")
    assert not engine.admits(engine.add(regex="1"), "<issue_start>Hm.<issue_closed>2")


@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        ({"grammar": "root ::= nmae"}, "`nmae` is used but never defined"),
        ({"grammar": " "}, "start"),
        ({"regex": r"(a)\1"}, "ack-reference"),
        ({"regex": "\ud800"}, "surrogate"),
        ({"json": "{"}, "JSON"),
        ({"json": '{"items":' * 5000 + "{}" + "}" * 5000}, "nest|deep"),
        ({"json_object": False}, "No valid structured output"),
        ({"choice": []}, "no text satisfies"),
        ({"structural_tag": "{}"}, "needs `format`"),
        ({"json": SCHEMA, "whitespace_pattern": " ?"}, "whitespace_pattern"),
    ],
)
def test_a_bad_constraint_is_refused_at_the_door(engine, wanted, reason):
    with pytest.raises(VLLMValidationError, match=reason):
        engine.add(**wanted)


def test_the_operators_limits_apply_at_the_door(engine):
    load_plugins(TOKENSIEVE_VLLM="1", TOKENSIEVE_LIMITS="enum_values=1")
    with pytest.raises(VLLMValidationError, match="enum_values=1"):
        engine.add(choice=["a", "b"])


@pytest.mark.parametrize("name", ["TOKENSIEVE_CACHE_MB", "TOKENSIEVE_LIMITS"])
def test_a_bad_setting_stops_the_start_up(name):
    load_plugins(TOKENSIEVE_VLLM="0", **{name: "1G"})
    with pytest.raises(ts.Error, match=name):
        load_plugins(TOKENSIEVE_VLLM="1", **{name: "1G"})


def test_a_constraint_that_fails_to_compile_fails_alone(engine):
    # SmolLM2 has no token for this byte.
    bad, good = engine.add(regex=r"\x04"), engine.add(regex="1")
    assert isinstance(grammar(bad), ts.VocabularyError)
    assert engine.admits(good, "1")


def test_a_step_past_the_limit_fails_alone(engine, caplog):
    bad, good = engine.add(grammar=AMBIGUOUS), engine.add(regex="1*")
    for _ in range(100):
        rows = engine.masks(bad, good)
        assert allowed(rows[1]) == spelling("1") | {END}
        assert engine.take(good, encode("1"))
        if not engine.take(bad, encode(DASHES)):
            break
    assert "ambiguous" in caplog.text
    assert engine.allowed(bad) == {END}
    assert not engine.take(bad, [END])
    assert engine.admits(engine.add(grammar=AMBIGUOUS), "--")


@pytest.mark.parametrize("variant", ["base", "think", "plain_text_think"])
def test_mistrals_own_grammars(tmp_path, variant):
    tekken = json.loads(packaged("mistral_common", "data", "tekken_240911.json").read_text())
    names = [each["token_str"].value for each in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
    names += ["[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]"]
    tekken["special_tokens"] = [
        {"rank": rank, "token_str": name, "is_control": True} for rank, name in enumerate(names)
    ]
    tekken["config"]["version"] = "v13"
    tekken.pop("multimodal", None)
    (tmp_path / "tekken.json").write_text(json.dumps(tekken))
    mistral = {"tokenizer": str(tmp_path), "tokenizer_mode": "mistral"}
    with mock.patch.multiple(MODEL, **mistral, get_vocab_size=lambda: 131072):
        engine = Engine()
        words = engine.manager.tokenizer
        template = packaged("mistral_common", "guidance", "data", f"{variant}_grammar.lark.jinja")
        tool = MistralTool(function={"name": "pick", "parameters": SCHEMA, "strict": True})
        lark = words.grammar_factory.get_lark_from_jinja(
            template.read_text(), ToolChoiceEnum.required, [tool], None, True, False, False
        )

        def takes(*parts):
            request = engine.add(grammar=lark)
            tokens = [
                [names.index(part)]
                if part in names
                else words.encode(part, add_special_tokens=False)
                for part in (*parts, "</s>")
            ]
            return all(
                token in engine.allowed(request) and engine.take(request, [token])
                for token in chain(*tokens)
            )

        thought = {
            "think": ["[THINK]", "Hm", "[/THINK]"],
            "plain_text_think": ["<think>Hm</think>"],
        }
        call = [*thought.get(variant, []), "[TOOL_CALLS]", "pick", "[ARGS]"]
        assert takes(*call, '{"n": 7}')
        assert not takes(*call, '{"n": 8}')
        assert list(engine.manager.backends) == ["tokensieve"]


def test_coheres_own_grammars():
    # This is how its parser writes each tool.
    word = {"type": "string", "pattern": "^[a-c]+$"}
    ebnf = str(xgrammar.Grammar.from_json_schema({"type": "array", "items": word, "minItems": 2}))
    tag = json.dumps({"type": "structural_tag", "format": {"type": "grammar", "grammar": ebnf}})
    engine = Engine()
    assert engine.admits(engine.add(structural_tag=tag), '["a", "bc"]')
    assert not engine.admits(engine.add(structural_tag=tag), '["a", "d"]')
    assert list(engine.manager.backends) == ["tokensieve"]


def test_beam_search(engine):
    config = engine.manager.vllm_config
    llm = SimpleNamespace(llm_engine=SimpleNamespace(vllm_config=config), model_config=MODEL)

    def step(texts, **wanted):
        start = BeamSearchOfflineMixin._init_beam_search_structured_output
        started = start(llm, StructuredOutputsParams(**wanted), engine.manager.tokenizer)
        prompt = {"type": "token", "prompt_token_ids": []}
        beams = [SimpleNamespace(orig_prompt=prompt, tokens=tokens) for tokens in texts]
        found = BeamSearchOfflineMixin._build_beam_sampling_params(
            llm, beams, SamplingParams(), *started
        )
        return [each and set(each[1]) for each in found]

    [one] = encode("1")
    expected = [spelling("1"), spelling("2") | {END}, None]
    assert step([[], [one], [one, END]], regex="12?") == expected
    with pytest.raises(ts.StepLimitError):
        step([encode(DASHES) * 100], grammar=AMBIGUOUS)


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
