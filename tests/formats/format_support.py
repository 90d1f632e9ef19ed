"""Small chat templates, and tools to call in them."""

import json

import tokensieve as ts


def _tool(name, required, **properties):
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [
    _tool("sky", ["city"], city={"type": "string"}, days={"type": "integer", "maximum": 9}),
    _tool("note", [], tags={"type": "array", "items": {"type": "string"}}, pin={"type": "boolean"}),
]
SKY = ("sky", {"city": "Oslo"})
SKY_JSON = '{"name": "sky", "arguments": {"city": "Oslo"}}'

NAME, ARGUMENTS = "{{ c.function.name }}", "{{ c.function.arguments | tojson }}"
OBJECT = f'{{"name": "{NAME}", "arguments": {ARGUMENTS}}}'
CONTENT = "{{ m.content or '' }}"


def each_call(call, separator=""):
    between = "{% if not loop.last %}{{ " + json.dumps(separator) + " }}{% endif %}"
    return "{% for c in m.tool_calls %}" + call + between + "{% endfor %}"


def each_argument(field, separator=""):
    return each_call(field, separator).replace(
        "c in m.tool_calls", "k, v in c.function.arguments.items()"
    )


def if_calls(calls, otherwise=""):
    return "{% if m.tool_calls %}" + calls + "{% else %}" + otherwise + "{% endif %}"


def refusing(condition):
    return "{% if " + condition + " %}{{ raise_exception('not so') }}{% endif %}"


CALLS = each_call(f"<call>{OBJECT}</call>")


def template(turn=CONTENT + CALLS + "<end>", prompt="<bot>", start="{{ tools | tojson }}"):
    """A template whose assistant's turn is `<bot>` and then `turn`."""
    return (
        start + "{% for m in messages %}{% if m.role == 'assistant' %}<bot>" + turn + "{% else %}"
        "<{{ m.role }}>{{ m.content }}<end>{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}" + prompt + "{% endif %}"
    )


def tools_of(text, choice="auto", **variables):
    return ts.Tools(TOOLS, format=ts.ChatFormat.from_template(text, **variables), choice=choice)


def read(tools, text):
    reply = tools.read(text)
    return reply.reasoning, reply.content, [(call.name, call.arguments) for call in reply.calls]
