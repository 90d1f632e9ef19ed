"""`ChatFormat` as a value, its sources, and the prompts that it writes."""

import copy
import pickle

import pytest
from format_support import (
    ARGUMENTS,
    CALLS,
    CONTENT,
    NAME,
    SKY,
    SKY_JSON,
    TOOLS,
    each_argument,
    each_call,
    read,
    refusing,
    template,
)
from support.hosts import write_gguf

import tokensieve as ts
from tokensieve._formats import NoCallsError

REST = CONTENT + CALLS + "<end>"
THINKING = "{% if m.thinking %}<hm>{{ m.thinking }}</hm>{% endif %}" + REST
ENDING = template(CONTENT + CALLS + "{{ eos_token }}")
QUESTION = {"role": "user", "content": "Cold?"}
CALL = f"<call>{SKY_JSON}</call>"


def test_a_format_is_a_value():
    form = ts.ChatFormat.from_template(template(THINKING))
    plain = ts.ChatFormat(form.data)
    assert (plain, hash(plain)) == (form, hash(form))
    assert eval(repr(form), {"ChatFormat": ts.ChatFormat}) == form != ts.ChatFormat.named("hermes")
    restored = pickle.loads(pickle.dumps(form))
    assert (restored, restored.render([QUESTION])) == (form, form.render([QUESTION]))
    with pytest.raises(AttributeError):
        form._json = "{}"
    with pytest.raises(ValueError, match="read from a chat template"):
        plain.render([QUESTION])


def test_a_named_format_is_data_of_the_same_kind():
    tools = ts.Tools(TOOLS, format=ts.ChatFormat.named("hermes"))
    assert read(tools, f"<tool_call>{SKY_JSON}</tool_call>")[2] == [SKY]
    assert "<|channel|>final<|message|>CONTENT" in str(ts.ChatFormat.named("harmony"))
    with pytest.raises(ts.ConstraintError, match="hermes"):
        ts.ChatFormat.named("apollo")


def test_printing_shows_what_was_found():
    field = "<p={{ k }}>{{ v if v is string else v | tojson }}</p>"
    turn = THINKING.replace(CALLS, each_call(f"<f={NAME}>{each_argument(field)}</f>"))
    assert str(ts.ChatFormat.from_template(template(turn))).splitlines() == [
        "reasoning       ⟦<hm>REASONING</hm>⟧",
        "content         free text",
        "call            <f=NAME>ARGUMENTS</f>",
        "arguments       <p=KEY>TEXT</p>  for string",
        "                <p=KEY>JSON</p>  for integer, number, boolean, null, array, object",
        "parallel calls  yes",
        "end of turn     <end>",
    ]


def test_a_tokenizer_and_its_folder(tmp_path):
    from support.networks import byte_tokenizer

    tokenizer = copy.deepcopy(byte_tokenizer())
    tokenizer.chat_template = None
    with pytest.raises(NoCallsError, match="no chat template"):
        ts.ChatFormat.from_tokenizer(tokenizer)
    tokenizer.chat_template = {"default": template(CONTENT, start="Plain."), "tool_use": ENDING}
    form = ts.ChatFormat.from_tokenizer(tokenizer)
    assert tokenizer.eos_token in form.data["reserved"]
    assert "<x>" in ts.ChatFormat.from_tokenizer(tokenizer, eos_token="<x>").data["reserved"]
    for tools in (TOOLS, None):
        options = {"tools": tools, "add_generation_prompt": True, "tokenize": False}
        assert form.render([QUESTION], tools) == tokenizer.apply_chat_template(
            [QUESTION], **options
        )
    tokenizer.save_pretrained(tmp_path)
    assert ts.ChatFormat.from_pretrained(tmp_path, local_files_only=True) == form
    with pytest.raises(TypeError, match="from_pretrained"):
        ts.ChatFormat.from_tokenizer("some/model")


def test_a_gguf_file(tmp_path):
    def fill(writer):
        writer.add_eos_token_id(1)
        named = {"default": template(CONTENT), "tool_use": ENDING}
        writer.add_chat_template([{"name": k, "template": v} for k, v in named.items()])

    path = write_gguf(tmp_path / "a.gguf", "llama", ["a", "<stop>"], fill=fill)
    assert ts.ChatFormat.from_gguf(path) == ts.ChatFormat.from_template(ENDING, eos_token="<stop>")
    with pytest.raises(NoCallsError):
        ts.ChatFormat.from_gguf(write_gguf(tmp_path / "b.gguf", "llama", ["a"]))
    with pytest.raises(FileNotFoundError):
        ts.ChatFormat.from_gguf(tmp_path / "c.gguf")


@pytest.mark.parametrize(
    "turn",
    [
        THINKING,
        THINKING.replace("thinking", "reasoning"),
        THINKING.replace(ARGUMENTS, "{{ '' + c.function.arguments }}"),
        THINKING.replace("<call>", refusing("c.id | length != 9") + "<call>"),
        "{{ m.content if loop.revindex < 3 else m.content.split('</think>')[-1] }}"
        + CALLS
        + "<end>",
    ],
)
def test_a_reply_goes_back_into_the_prompt_as_it_was_written(turn):
    form = ts.ChatFormat.from_template(template(turn))
    tools = ts.Tools(TOOLS, format=form)
    text = ("<think>Ask.</think>" if "</think>" in turn else "<hm>Ask.</hm>") + f"Wait.{CALL}<end>"
    reply = tools.read(text)
    history = [QUESTION, reply.message, reply.calls[0].answer("Snow.")]
    before = copy.deepcopy(history)
    expected = form.render([QUESTION], tools) + text + "<tool>Snow.<end><bot>"
    assert (form.render(history, tools), history) == (expected, before)


def test_an_id_that_names_the_tool():
    turn = CONTENT + each_call("<call>{{ c.id }}<with>" + ARGUMENTS + "</call>")
    form = ts.ChatFormat.from_template(template(turn))
    text = '<call>functions.sky:0<with>{"city": "Oslo"}</call>'
    assert text in form.render([QUESTION, ts.Tools(TOOLS, format=form).read(text).message])


def test_nothing_is_left_out_of_a_prompt():
    roles = refusing("messages | rejectattr('role', 'in', ['user', 'assistant']) | list")
    form = ts.ChatFormat.from_template(template(start=roles))
    reply = ts.Tools(TOOLS, format=form).read(CALL)
    system = {"role": "system", "content": "Be brief."}
    prompt = form.render([system, QUESTION, reply.message, reply.calls[0].answer("Snow.")], TOOLS)
    assert prompt.startswith("<user>Be brief.\n\nYou can call these tools:\n")
    assert '"name": "note"' in prompt
    assert prompt.endswith(f"\n\nCold?<end><bot>{CALL}<end><user>Snow.<end><bot>")


def test_content_does_not_hide_a_call():
    turn = "{% if m.content %}" + CONTENT + "{% else %}" + CALLS + "{% endif %}<end>"
    form = ts.ChatFormat.from_template(template(turn))
    assert CALL in form.render([QUESTION, ts.Tools(TOOLS, format=form).read("So." + CALL).message])


def test_a_template_that_needs_descriptions():
    start = "{% for t in tools %}{{ t.function.name + ':' + t.function.description }};{% endfor %}"
    form = ts.ChatFormat.from_template(template(start=start))
    assert form.render([QUESTION], TOOLS) == "sky:;note:;<user>Cold?<end><bot>"


def test_text_is_never_read_as_a_template():
    form = ts.ChatFormat.from_template(template(start=refusing("messages | length > 9")))
    assert "{{ 6 * 7 }}" in form.render([{"role": "user", "content": "{{ 6 * 7 }}"}])
    with pytest.raises(ValueError, match="refused the messages: not so"):
        form.render([QUESTION] * 10)
