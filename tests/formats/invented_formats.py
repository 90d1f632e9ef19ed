"""Chat formats drawn at random. Each is both a Jinja template and, apart from it, Python code."""

import json
import random
import string
from dataclasses import dataclass

KINDS = ("member", "keyed", "bare", "elements", "pairs", "python")
SHAPES = [
    ("<|{}|>", "<|{}_end|>"),
    ("<{}>", "</{}>"),
    ("<｜{}▁a｜>", "<｜{}▁z｜>"),
    ("[{}]", "[/{}]"),
    ("«{}»", "«/{}»"),
    ("<<{}>>", "<</{}>>"),
    ("@@{}@@", "@@end_{}@@"),
    ("[[{} start]]", "[[{} stop]]"),
    ("### {}:\n", "\n### end {}\n"),
]


@dataclass
class Invented:
    template: str
    write: object
    """From reasoning, content and calls to the text after the generation prompt."""
    reasons: bool
    is_parallel: bool


def invent(seed):
    rng = random.Random(seed)
    shape = rng.choice(SHAPES)

    def word():
        return "".join(rng.choices(string.ascii_lowercase, k=7))

    def pair():
        name = word()
        return tuple(side.format(name) for side in shape)

    line = rng.choice(["", "\n"])
    (user, user_end), (bot, end), (think, think_end) = pair(), pair(), pair()
    call, call_end = rng.choice([pair(), pair(), ("", "")])
    section, section_end = pair() if not call or rng.random() < 0.5 else ("", "")
    separator = rng.choice(["", "\n"]) if call else rng.choice([", ", "\n"])
    calls_end = rng.choice([end, pair()[1]])
    reasoning = rng.choice([None, "optional", "always", "opened"])
    field = rng.choice(["reasoning_content", "thinking", "reasoning"])
    is_parallel, has_parts = rng.random() < 0.8, rng.random() < 0.25
    jinja_call, python_call = _call(KINDS[seed % len(KINDS)], rng, word, pair, line)
    if rng.random() < 0.3:
        mark = pair()[0]
        jinja_call, inner = f"{{{{ c.id }}}}{_text(mark)}{jinja_call}", python_call

        def python_call(name, arguments):
            return f"a1b2c3d4e{mark}{inner(name, arguments)}"

    content = "m.content | map(attribute='text') | join" if has_parts else "m.content"
    block = f"{_text(think + line)}{{{{ m.{field} }}}}{_text(line + think_end + line)}"
    # Like many real templates, it drops the reasoning of earlier turns.
    condition = {None: "false", "optional": f"m.{field} and loop.last"}.get(reasoning, "loop.last")
    template = (
        "{{ tools | tojson }}{% for m in messages %}{% if m.role != 'assistant' %}"
        f"{_text(user)}{{{{ {content} }}}}{_text(user_end + line)}"
        f"{{% else %}}{_text(bot + line)}{{% if {condition} %}}{block}{{% endif %}}"
        f"{{{{ {content} }}}}{{% if m.tool_calls %}}{_text(section)}"
        f"{{% for c in m.tool_calls{'' if is_parallel else '[:1]'} %}}"
        f"{_text(call + line)}{jinja_call}{_text(line + call_end)}"
        f"{{% if not loop.last %}}{_text(separator)}{{% endif %}}{{% endfor %}}"
        f"{_text(section_end + calls_end)}{{% else %}}{_text(end)}{{% endif %}}"
        f"{{% endif %}}{{% endfor %}}{{% if add_generation_prompt %}}{_text(bot + line)}"
        f"{_text(think + line if reasoning == 'opened' else '')}{{% endif %}}"
    )

    def write(thought, said, calls):
        text = "" if reasoning == "opened" else think + line
        text += (thought or "") + line + think_end + line
        text = text if thought or reasoning in ("always", "opened") else ""
        if not calls:
            return text + said + end
        each = [call + line + python_call(*made) + line + call_end for made in calls]
        return text + (said or "") + section + separator.join(each) + section_end + calls_end

    return Invented(template, write, reasoning is not None, is_parallel)


def _text(text):
    return "{{ " + json.dumps(text, ensure_ascii=False) + " }}"


def _dumps(value):
    return json.dumps(value, ensure_ascii=False)


def _call(kind, rng, word, pair, line):
    """One call, in Jinja and as a function of its name and arguments."""
    name, whole = "{{ c.function.name }}", "{{ c.function.arguments | tojson }}"
    if kind in ("member", "keyed", "bare"):
        start, middle, end = {
            "member": (f'{{"{word()}": "', f'", "{word()}": ', "}"),
            "keyed": ('{"', '": ', "}"),
            "bare": ("", pair()[0] + line, ""),
        }[kind]
        jinja = _text(start) + name + _text(middle) + whole + _text(end)
        return jinja, lambda name, arguments: start + name + middle + _dumps(arguments) + end

    tool, key = word(), word()
    (key_start, key_end), (value_start, value_end) = pair(), pair()
    start, middle, before, between, after, separator, end = {
        "elements": (f'<{tool} id="', '">', f'<{key} id="', '">', f"</{key}>", line, f"</{tool}>"),
        "pairs": ("", line, key_start, key_end + value_start, value_end, line, pair()[1]),
        "python": ("", "(", "", "=", "", ", ", ")"),
    }[kind]
    value = "v | tojson" if kind == "python" else "v if v is string else v | tojson"
    jinja = (
        f"{_text(start)}{name}{_text(middle)}{{% for k, v in c.function.arguments.items() %}}"
        f"{_text(before)}{{{{ k }}}}{_text(between)}{{{{ {value} }}}}{_text(after)}"
        f"{{% if not loop.last %}}{_text(separator)}{{% endif %}}{{% endfor %}}{_text(end)}"
    )

    def write(name, arguments):
        spelt = {
            k: v if isinstance(v, str) and kind != "python" else _dumps(v)
            for k, v in arguments.items()
        }
        fields = (before + k + between + v + after for k, v in spelt.items())
        return start + name + middle + separator.join(fields) + end

    return jinja, write
