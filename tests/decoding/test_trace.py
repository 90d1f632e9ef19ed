"""`trace`: an output token by token."""

import pytest

import tokensieve as ts


def test_steps_say_what_was_forced_and_what_was_removed():
    model = ts.TableModel(["a", "b", "ab", "c"], lambda text: [0.1, 0.2, 0.05, 0.4, 0.25])
    constraint = ts.Regex("ab[ac]")
    result = ts.generate(model, "", constraint)
    steps = ts.trace(model, "", constraint, result).steps
    assert [(step.text, step.forced, step.blocked) for step in steps] == [
        ("ab", True, "c"),
        ("c", False, None),
        ("<end>", True, "c"),
    ]
    assert [step.removed for step in steps] == pytest.approx([0.85, 0.5, 0.75])
    assert ts.trace(model, "", constraint, "abc").steps == steps[:2]
    assert str(ts.trace(model, "", constraint, [2])).split()[4:7] == ["'ab'", "forced", "85.0%"]
    with pytest.raises(ts.NoValidOutput, match="token 1 of the output, 'b'"):
        ts.trace(model, "", constraint, [2, 1])


def test_a_budget_narrows_the_masks():
    model = ts.TableModel(["a"], lambda text: [0.9, 0.1])
    result = ts.generate(model, "", ts.Regex("a*"), max_tokens=40)
    assert not ts.trace(model, "", ts.Regex("a*"), result).steps[-1].forced
    *_, last = ts.trace(model, "", ts.Regex("a*"), result, max_tokens=40).steps
    assert (last.forced, last.removed) == (True, pytest.approx(0.9))


def test_generated_text_stays_text():
    tokens = ['"><script>', "\x1b[2J\r\u202e", b"\xc3", b"\xa9", '" onclick="']
    model = ts.TableModel(tokens, lambda text: [1, 1, 1, 1, 9, 1])
    trace = ts.trace(model, "", ts.Regex("[^k]*"), [0, 1, 2, 3])
    page = trace._repr_html_()
    assert "<script>" not in page
    assert 'onclick="' not in page
    assert "&lt;script&gt;" in page
    assert (str(trace) + page).replace("\n", "").isprintable()
    assert r"'\x1b[2J\r\u202e'" in str(trace)
