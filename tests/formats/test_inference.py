"""The habits of real templates, each in a small template of its own."""

import pytest
from format_support import (
    ARGUMENTS,
    CALLS,
    CONTENT,
    NAME,
    OBJECT,
    SKY,
    SKY_JSON,
    TOOLS,
    each_argument,
    each_call,
    if_calls,
    read,
    refusing,
    template,
    tools_of,
)

import tokensieve as ts
from tokensieve._formats import NoCallsError, with_hermes_calls

CALL = f"<call>{SKY_JSON}</call>"
REST = CONTENT + CALLS + "<end>"


def test_the_end_of_the_turn_and_layout_are_optional():
    tools = tools_of(template(CONTENT + each_call(f"<call>\n{OBJECT}\n</call>") + "\n<end>"))
    indented = '<call>{\n  "name": "sky",\n  "arguments": {"city": "Oslo"}\n}</call>'
    for text in (CALL, CALL + "\n", CALL + "\n<end>", CALL.replace(" ", ""), indented):
        assert read(tools, text) == (None, None, [SKY])
    assert read(tools, "Hello.\n<end>") == read(tools, "Hello.") == (None, "Hello.", [])
    assert not tools.matches("Hello.<end>And more.")


@pytest.mark.parametrize(
    "thought",
    [
        "m.reasoning_content",
        "m.thinking",
        "m.reasoning",
        "m.content | selectattr('thinking') | map(attribute='thinking') | join",
    ],
)
def test_reasoning_under_any_name(thought):
    said = "{{ m.content if m.content is string else m.content | map(attribute='text') | join }}"
    block = "{% set r = " + thought + " %}{% if r %}<hm>{{ r }}</hm>{% endif %}"
    tools = tools_of(template(block + said + CALLS + "<end>"))
    assert read(tools, "<hm>Cold?</hm>" + CALL) == ("Cold?", None, [SKY])
    assert read(tools, "<hm>Cold?</hm>\n\nYes.") == ("Cold?", "Yes.", [])
    assert read(tools, "Yes.") == (None, "Yes.", [])


SWITCH = "<bot><hm>{% if not thinks %}</hm>{% endif %}"
DROPPING = "{{ (m.content or '').split('</hm>')[-1] }}" + CALLS + "<end>"


@pytest.mark.parametrize("turn", ["<hm>{{ m.thinking }}</hm>" + REST, DROPPING, "</hm>" + DROPPING])
def test_a_prompt_that_opens_or_closes_the_block(turn):
    opened, closed = (tools_of(template(turn, SWITCH), thinks=thinks) for thinks in (True, False))
    assert read(opened, "Cold?</hm>" + CALL) == ("Cold?", None, [SKY])
    assert not opened.matches(CALL)
    assert read(closed, CALL) == (None, None, [SKY])
    assert not closed.matches("Cold?</hm>" + CALL)


def test_reasoning_that_a_template_only_drops():
    tools = tools_of(template(DROPPING, start="<reasoning>high</reasoning>"))
    assert read(tools, "<hm>Cold?</hm>Yes.") == ("Cold?", "Yes.", [])


def test_a_block_that_is_not_opened_after_a_result():
    prompt = "{% if messages[-1].role == 'user' %}<bot><hm>{% endif %}"
    tools = tools_of(template(DROPPING, prompt))
    assert read(tools, "Cold?</hm>Yes.") == ("Cold?", "Yes.", [])
    assert read(tools, "Yes.") == (None, "Yes.", [])


@pytest.mark.parametrize("opener", ["user", "tool"])
def test_the_prompt_settles_whether_a_block_is_open(opener):
    prompt = "<bot>{% if messages[-1].role == '" + opener + "' %}<hm>{% endif %}"
    turn = "{% if m.thinking %}<hm>{{ m.thinking }}</hm>{% endif %}" + REST
    form = ts.ChatFormat.from_template(template(DROPPING if opener == "user" else turn, prompt))
    opened, unopened = (ts.Tools(TOOLS, form.after(end)) for end in ("<bot><hm>\n", "<hm><bot>"))
    assert opened.reader().feed("Co") == [{"role": "assistant", "reasoning_content": "Co"}]
    assert unopened.reader().feed("Ye") == [{"role": "assistant", "content": "Ye"}]
    assert read(opened, "Cold?</hm>" + CALL) == ("Cold?", None, [SKY])
    assert read(unopened, "<hm>Cold?</hm>Yes.") == ("Cold?", "Yes.", [])
    assert not opened.matches("Yes.")
    assert not unopened.matches("Cold?</hm>Yes.")
    assert form.after("<hm>").after("") == form.after("<hm>")


@pytest.mark.parametrize("turn", ["<hm>{{ m.thinking }}</hm>" + REST, DROPPING])
def test_the_prompts_opening_tag_may_be_repeated_and_opens_no_second_block(turn):
    opened, closed = (tools_of(template(turn, SWITCH), thinks=thinks) for thinks in (True, False))
    assert read(opened, "<hm>Cold?</hm>Yes.") == ("Cold?", "Yes.", [])
    assert not opened.matches("Cold?</hm><hm>Or not?")
    assert not closed.matches("<hm>Cold?")


def test_a_closing_marker_alone():
    tools = tools_of(template("{% if m.thinking %}<hm>{{ m.thinking }}{% endif %}</hm>" + REST))
    assert read(tools, "</hm>Yes.") == (None, "Yes.", [])
    assert read(tools, "<hm>Cold?</hm>Yes.") == ("Cold?", "Yes.", [])


def test_a_second_call_is_not_taken_for_content():
    close = "{% if m.tool_calls | length > 1 %}</calls>{% endif %}"
    tools = tools_of(template(CONTENT + if_calls("<calls>" + CALLS + close) + "<end>"))
    assert read(tools, f"<calls>{CALL}{CALL}</calls>") == (None, None, [SKY, SKY])
    assert not tools.matches("<calls>" + CALL + CALL.replace("sky", "sea"))


@pytest.mark.parametrize(
    ("field", "separator"),
    [("{{ k }}={{ v }}", ", "), ('{{ k }}="{{ v }}"', ", "), ("{{ k }}={{ v | tojson }}", "")],
)
def test_python_is_allowed_where_a_template_garbles_it(field, separator):
    tools = tools_of(template(CONTENT + each_call(f"<f>{NAME}({each_argument(field, separator)})")))
    assert read(tools, '<f>sky(city="Oslo", days=3)')[2] == [("sky", {"city": "Oslo", "days": 3})]


def test_strings_without_quotes_are_read_as_the_template_writes_them():
    call = f"{NAME}({each_argument('{{ k }}={{ v }}', ', ')})"
    tools = tools_of(template(if_calls("[" + each_call(call, ", ") + "]", CONTENT)))
    expected = [("sky", {"city": "Bodø, Norway", "days": 3})]
    for city in ("Bodø, Norway", "'Bodø, Norway'"):
        assert read(tools, f"[sky(city={city}, days=3)]")[2] == expected
    assert not any(map(tools.matches, ["[sky(city=Oslo, days=12)]", '[sky(city="Oslo)]']))
    deltas = tools.reader().feed("[sky(city='Os")
    assert deltas[-1]["tool_calls"][0]["function"]["arguments"] == '{"city":"Os'


def test_a_prompt_that_is_always_written():
    text = template(prompt="").replace("{% if add_gen", "<bot>{% if add_gen")
    tools = tools_of(text)
    assert read(tools, CALL + "<end>") == read(tools, CALL) == (None, None, [SKY])
    assert read(tools, "Write <bot>.<end>") == (None, "Write <bot>.", [])


def test_a_prompt_with_instructions_that_history_lacks():
    text = template(prompt="<system>Call a tool if you can.<end><bot>")
    assert ts.ChatFormat.from_template(text) == ts.ChatFormat.from_template(template())


@pytest.mark.parametrize(
    "text",
    [
        template().replace(ARGUMENTS, "{{ '' + c.function.arguments }}"),
        template().replace(ARGUMENTS, "{{ c.function.arguments }}"),
        template(start=refusing("messages[0].role != 'system'")),
        template(refusing("m.reasoning_content is undefined") + REST),
        template(refusing("m.tool_calls and m.content is string") + REST),
        template()
        .replace("m.content or ''", "m.content")
        .replace("m.content", "m.content[0].text"),
        template("{% generation %}" + REST + "{% endgeneration %}{% continue %}never"),
        template(start="{{ strftime_now('%Y') }}{{ tools | tojson(indent=2, sort_keys=true) }}"),
        {"default": template(CONTENT), "tool_use": template()},
    ],
)
def test_what_a_template_wants_does_not_change_its_format(text):
    assert ts.ChatFormat.from_template(text) == ts.ChatFormat.from_template(template())


def test_a_file_as_windows_saves_it():
    text = template(CONTENT + each_call(f"\n<call>\n{OBJECT}\n</call>") + "{{ '\n' }}<end>") + "\n"
    clean = ts.ChatFormat.from_template(text)
    saved = ts.ChatFormat.from_template("\ufeff" + text.replace("\n", "\r\n"))
    chat = [{"role": "user", "content": "Hi"}]
    assert (saved, saved.render(chat)) == (clean, clean.render(chat))


def test_ids_of_a_fixed_shape():
    call = refusing("c.id | length != 9") + OBJECT[:-1] + ', "id": "{{ c.id }}"}'
    tools = tools_of(template(if_calls("[CALLS][" + each_call(call, ", ") + "]", CONTENT)))
    with_id = '[CALLS][{"name": "sky", "arguments": {"city": "Oslo"}, "id": "%s"}]'
    assert tools.parse(with_id % "abcde1234")[0].id == "abcde1234"
    assert not tools.matches(with_id % "abc")
    assert read(tools, f"[CALLS][{SKY_JSON},{SKY_JSON}]")[2] == [SKY, SKY]


@pytest.mark.parametrize("label", [f"functions.{NAME}:{{{{ loop.index0 }}}}", "{{ c.id }}"])
def test_numbered_calls(label):
    tools = tools_of(template(CONTENT + each_call(f"<call>{label}<with>{ARGUMENTS}</call>")))
    text = "".join(f'<call>functions.sky:{n}<with>{{"city": "Oslo"}}</call>' for n in (11, 12))
    assert read(tools, text)[2] == [SKY, SKY]


def test_a_call_with_no_marker_is_never_content():
    tools = tools_of(template(if_calls(each_call(OBJECT), CONTENT) + "<end>"))
    assert read(tools, SKY_JSON) == (None, None, [SKY])
    assert read(tools, 'Use {"a": 1}.') == (None, 'Use {"a": 1}.', [])
    assert not tools.matches(SKY_JSON.replace("sky", "sea"))

    call = NAME + "(" + each_argument("{{ k }}={{ v | tojson }}", ", ") + ")"
    tools = tools_of(template(if_calls("[" + each_call(call, ", ") + "]", CONTENT) + "<end>"))
    assert read(tools, "[sky(city='Oslo'), note(pin=True)]")[2] == [SKY, ("note", {"pin": True})]
    assert read(tools, "See [1].") == (None, "See [1].", [])
    assert not tools.matches('[sea(city="Oslo")]')


@pytest.mark.parametrize("around", ["%s", "[%s]"])
def test_nor_is_a_bare_call_in_another_spelling(around):
    tools = tools_of(template(if_calls(around % each_call(OBJECT, ", "), CONTENT) + "<end>"))
    typed = '{"type": "function", ' + SKY_JSON[1:]
    assert read(tools, around % typed) == (None, None, [SKY])
    for text in (typed, SKY_JSON.replace('":', '" :'), '{"arguments": {}, "name": "sky"}'):
        assert not tools.matches(around % text.replace("sky", "sea"))
    assert tools.matches(around % '{"type": "city", "name": "Oslo"}')


def test_the_other_order_is_allowed_if_the_prompt_asks_for_it():
    backwards = '<call>{"arguments": {"city": "Oslo"}, "name": "sky"}</call>'
    asking = template(start='Write {"arguments": <dict>, "name": <name>}.')
    assert read(tools_of(asking), backwards)[2] == [SKY]
    assert not tools_of(template()).matches(backwards)


def test_turns_that_are_several_messages():
    thought = "{% if m.thinking %}<|channel|>mind<|body|>{{ m.thinking }}<|next|><bot>{% endif %}"
    call = f"{{% set c = m.tool_calls[0] %}} to={NAME}<|channel|>work json<|body|>{ARGUMENTS}<|go|>"
    tools = tools_of(template(thought + if_calls(call, f"<|channel|>say<|body|>{CONTENT}<end>")))
    mind = "<|channel|>mind<|body|>Cold?<|next|><bot>"
    assert read(tools, mind + "<|channel|>say<|body|>Yes.<end>") == ("Cold?", "Yes.", [])
    for header in (" to=sky<|channel|>work json", "<|channel|>work to=sky <|constrain|>json"):
        text = mind + header + '<|body|>{"city": "Oslo"}<|go|>'
        assert read(tools, text) == ("Cold?", None, [SKY])
    assert not tools.matches("Yes.")
    assert not tools.matches("<|channel|>say<|body|>Yes.<|channel|>work to=sea<|body|>{}")


def test_a_call_is_not_the_text_of_a_message():
    tools = tools_of(template(if_calls(CALLS, "<say>" + CONTENT) + "<end>"))
    assert read(tools, "<say>Yes.") == (None, "Yes.", [])
    assert not tools.matches("<say>Yes." + CALL.replace("sky", "sea"))


def test_a_name_straight_after_the_prompt():
    said = "{% if m.content %}all\n{{ m.content }}{% if m.tool_calls %}>>>{% endif %}{% endif %}"
    tools = tools_of(template(said + each_call(f"{NAME}\n{ARGUMENTS}", ">>>") + "<end>"))
    call = 'sky\n{"city": "Oslo"}'
    assert read(tools, f"all\nWait.>>>{call}>>>{call}<end>") == (None, "Wait.", [SKY, SKY])
    assert read(tools, call) == (None, None, [SKY])


VALUE = "{{ v if v is string else v | tojson }}"
NESTING = (
    "{% macro spell(v) %}{% if v is string %}<q>{{ v }}<q>{% elif v is mapping %}{{ '{' }}"
    "{% for k, w in v.items() %}{{ k }}:{{ spell(w) }}{{ '' if loop.last else ',' }}{% endfor %}}"
    "{% elif v is iterable %}[{% for w in v %}{{ spell(w) }}{{ '' if loop.last else ',' }}"
    "{% endfor %}]{% else %}{{ v | tojson }}{% endif %}{% endmacro %}"
)


@pytest.mark.parametrize(
    ("arguments", "city", "note"),
    [
        (
            each_argument("<{{ k }}>" + VALUE + "</{{ k }}>"),
            "<city>A & B</city>",
            '<tags>["x"]</tags><pin>true</pin>',
        ),
        (
            each_argument("<p={{ k }}>{{ v | e if v is string else v }}</p>"),
            "<p=city>A &amp; B</p>",
            "<p=tags>['x']</p><p=pin>True</p>",
        ),
        (
            "{{ spell(c.function.arguments) }}",
            "{city:<q>A & B<q>}",
            "{tags:[<q>x<q>],pin:true}",
        ),
        (
            "{{ dict(c.function.arguments) }}",
            "{'city': 'A & B'}",
            "{'tags': ['x'], 'pin': True}",
        ),
    ],
)
def test_styles_of_arguments(arguments, city, note):
    turn = CONTENT + each_call(f"<call>{NAME}<with>{arguments}</call>")
    tools = tools_of(template(turn, start=NESTING))
    calls = read(tools, f"<call>sky<with>{city}</call><call>note<with>{note}</call>")[2]
    assert calls == [("sky", {"city": "A & B"}), ("note", {"tags": ["x"], "pin": True})]


def test_a_response_follows_the_reasoning():
    form = ts.ChatFormat.from_template(template("<hm>{{ m.thinking }}</hm>\n\n" + REST))
    tools = ts.Tools(TOOLS, format=form, response=list[int])
    assert tools.read("<hm>Count.</hm>\n\n[1, 2]<end>").value == [1, 2]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("{% for m in messages %}", "not valid Jinja, at line 1"),
        ("Hello.", "leaves out the user's message"),
        (refusing("true"), "fails on a short chat: not so"),
        (template(CONTENT + each_call(f"<call>{ARGUMENTS}</call>")), "name of the tool"),
        (template(CONTENT + each_call(f"{NAME} {ARGUMENTS}")), "nothing tells a call from"),
        (template(CONTENT + each_call(f"<call>{NAME}{ARGUMENTS}{ARGUMENTS}")), "arguments once"),
        (template(CONTENT + each_call(f"<call>{NAME} " + each_argument("{{ v }}"))), "'s name"),
        (template("{{ m.content + eos_token }}" + CALLS), "'eos_token' is undefined"),
        (template(REST.replace("</call>", "\ufdd5")), "noncharacters"),
        (template(CONTENT + each_call("{{ [].append(c) }}") + CALLS), "may not change a list"),
        (template(prompt="<robot>"), "generation prompt ends with '<robot>'"),
        # The probes that the format comes from have no space in a string.
        (template().replace("| tojson }}}", "| tojson | replace('w Y', 'w_Y') }}}"), "misreads"),
    ],
)
def test_what_is_not_understood_is_refused_with_the_reason(text, reason):
    with pytest.raises(ts.ConstraintError, match=reason) as caught:
        ts.ChatFormat.from_template(text)
    assert not isinstance(caught.value, NoCallsError)


def test_a_template_that_writes_no_calls():
    text = template("{{ m.content.split('</hm>')[-1] }}<end>", "<bot><hm>")
    with pytest.raises(NoCallsError, match="writes no calls"):
        ts.ChatFormat.from_template(text)
    tools = ts.Tools(TOOLS, format=with_hermes_calls(text))
    reply = f"Cold?</hm><tool_call>{SKY_JSON}</tool_call><end>"
    assert read(tools, reply) == ("Cold?", None, [SKY])
