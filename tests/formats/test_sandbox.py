"""A template that runs away is refused, and one that is merely given much to write is not."""

import json

import pytest
from format_support import SKY, TOOLS, template

import tokensieve as ts

LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}BODY{% endfor %}{% endfor %}"


def doubling(step, start="'ab'"):
    body = "{% set n.x = " + step + " %}"
    return (
        "{% set n = namespace(x=" + start + ") %}{% for _ in range(99) %}" + body + "{% endfor %}"
    )


@pytest.mark.parametrize(
    "start",
    [
        LOOP.replace("BODY", ""),
        LOOP.replace("BODY", "text" * 1000),
        LOOP.replace("b in range(99999)", "b in range(99999) if false"),
        "{% set t = 'a' * 999999 %}" + LOOP.replace("BODY", "{% if 'b' in t %}{% endif %}"),
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) ~ f(n - 1) }}{% endif %}{% endmacro %}{{ f(50) }}",
        doubling("n.x + n.x"),
        doubling("n.x ~ n.x"),
        doubling("[n.x, n.x]"),
        doubling("dict(a=n.x, b=n.x)"),
        doubling("n.x * n.x", "3"),
        doubling("n.x.replace('a', n.x)", "'aa'"),
        "{{ 'a' * 10 ** 12 }}",
        "{{ 9 ** 999999999999 }}",
        "{{ 'a' | center(999999999999) }}",
        "{{ 'a'.ljust(999999999999) }}",
        "{{ '%999999999999s' % 'a' }}",
        "{{ '{:{}}'.format('a', 999999999999) }}",
        "{{ range(99999) | join('a' * 999999) }}",
        "{{ [[1]] | tojson(indent=999999999999) }}",
        "{{ [1] | batch(999999999999, 0) | list }}",
        " " * 300_000,
    ],
    ids=lambda start: start[-40:].strip(),
)
def test_a_runaway_template_is_refused(start):
    with pytest.raises(ts.LimitError, match="the chat template"):
        ts.ChatFormat.from_template(template(start=start))


@pytest.mark.parametrize("start", ["{{ messages.append(1) }}", "{{ tools.__class__.__name__ }}"])
def test_a_template_changes_nothing_and_sees_only_data(start):
    with pytest.raises(ts.ConstraintError, match="unsafe"):
        ts.ChatFormat.from_template(template(start=start))


def test_the_limits_grow_with_the_chat():
    appending = (
        "{% set n = namespace(x='') %}"
        "{% for t in tools %}{% set n.x = n.x + t | tojson(indent=4) %}{% endfor %}"
        "{{ n.x }}{% for a in messages %}{% for b in messages %}{% endfor %}{% endfor %}"
    )
    form = ts.ChatFormat.from_template(template(start=appending))
    call = {"id": "1", "function": {"name": "sky", "arguments": json.dumps(SKY[1])}}
    chat = [{"role": "user", "content": "a" * 20_000}, {"role": "assistant", "tool_calls": [call]}]
    prompt = form.render(chat * 250, TOOLS * 250)
    assert (prompt.count("<call>"), prompt.count('"note"')) == (250, 250)
