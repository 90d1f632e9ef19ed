"""Formats that no model has: only a general method can read them."""

import pytest
from format_support import SKY, TOOLS, read
from invented_formats import invent

import tokensieve as ts

AWKWARD = ("sky", {"days": 0, "city": 'Zoë said "hi" <b>,\n1 < 2'})
NOTE = ("note", {"tags": ["a", "b c"], "pin": True})
INVALID = [("sea", {"city": "Oslo"}), ("sky", {"days": 1}), ("sky", {"city": "Oslo", "days": 12})]


@pytest.mark.parametrize("seed", range(60))
def test_what_an_invented_format_writes_is_read_back(seed):
    made = invent(seed)
    form = ts.ChatFormat.from_template(made.template)
    tools = ts.Tools(TOOLS, format=form)
    replies = [(None, "Hello.", []), (None, None, [AWKWARD]), (None, "One moment.", [NOTE])]
    if made.reasons:
        replies += [("Let me see.", "Hello.", []), ("Let me see.", None, [SKY])]
    for reply in replies:
        assert read(tools, made.write(*reply)) == reply
    both = made.write(None, None, [SKY, NOTE])
    assert form.data["parallel"] == tools.matches(both) == made.is_parallel
    if made.is_parallel:
        assert read(tools, both)[2] == [SKY, NOTE]
    for call in INVALID:
        assert not tools.matches(made.write(None, None, [call]))
