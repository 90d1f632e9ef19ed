"""`reason`: free text before the answer."""

from types import SimpleNamespace

import pytest
from support.chats import THINKING, template
from support.networks import constant, scripted

import tokensieve as ts

ASCII = ["\n", *map(chr, range(32, 127))]
MARKS = [*ASCII, "<think>", "</think>"]
NUMBER = ts.Regex("[0-9]+")


def writer(tokens, thought, whole):
    """Writes `thought` and ends, but goes on to `whole` if it is led there."""
    first, second = scripted(tokens, thought)._table, scripted(tokens, whole)._table
    return ts.TableModel(tokens, lambda text: (first if thought.startswith(text) else second)(text))


@pytest.mark.parametrize(
    ("tokens", "prompt", "thought", "most", "whole", "reasoning"),
    [
        (ASCII, "Q ", "6*7", 20, "6*7\n\nFinal answer:\n42", "6*7"),
        (ASCII, "Q ", "6*7 or", 3, "6*7\n\nFinal answer:\n42", "6*7"),
        (MARKS, "Q ", "<think>6*7</think>", 20, "<think>6*7</think>\n\n42", "6*7"),
        (MARKS, "Q ", "<think>6*7 or", 4, "<think>6*7</think>\n\n42", "6*7"),
        (MARKS, "Q ", "<think>6*7", 20, "<think>6*7\n</think>\n\n42", "6*7"),
        (MARKS, "Q <think>\n", "6*7", 20, "6*7\n</think>\n\n42", "6*7"),
    ],
)
def test_the_answer_follows_the_reasoning(tokens, prompt, thought, most, whole, reasoning):
    model = writer(tokens, prompt + thought, prompt + whole)
    result = ts.generate(model, prompt, NUMBER, reason=most)
    assert (result.text, result.reasoning, result.finish) == ("42", reasoning, "complete")
    assert (len(result.tokens), result.overrides) == (3, ())
    assert result.usage.output_tokens == len(model.vocab.encode(whole)) + 1
    pieces = list(ts.stream(model, prompt, NUMBER, reason=most))
    assert ("".join(piece.delta for piece in pieces), pieces[-1].result) == ("42", result)


def test_a_vocabulary_that_cannot_lead_on_to_the_answer_does_without():
    result = ts.generate(scripted([*"6*742"], "6*742"), "", NUMBER, reason=3)
    assert (result.reasoning, result.text) == ("6*7", "42")


def test_there_is_no_reasoning_unless_it_is_asked_for():
    assert ts.generate(scripted(ASCII, "42"), "", NUMBER).reasoning is None


@pytest.mark.parametrize("tokens", [ASCII, MARKS])
def test_the_budget_covers_both_and_leaves_room_for_the_answer(tokens):
    model, digits = constant(tokens, [1] * len(tokens) + [0.01]), ts.Regex("[0-9]{9,}")
    for budget in range(10, 45, 2):
        result = ts.generate(model, "", digits, budget, 1, budget, reason=100)
        assert digits.matches(result.text)
        assert result.usage.output_tokens <= budget
    assert len(result.reasoning) > 10


def test_reasoning_draws_the_same_in_any_batch():
    model = constant(["a", "b", "1", "2"], [2, 2, 1, 1, 1])
    many, alone = (
        ts.generate_many(model, [""] * 6, NUMBER, 30, 1, 0, reason=8, batch_size=size)
        for size in (6, 1)
    )
    assert many == alone
    assert len({result.reasoning for result in many}) > 3


def thinker(source, *texts):
    """A model with the chat template `source`, whose prompt is the messages alone."""
    tokens = [*ASCII, "[T]", "[/T]"]

    def table(so_far):
        return scripted(tokens, next((t for t in texts if t.startswith(so_far)), ""))._table(so_far)

    model = ts.TableModel(tokens, table)
    model.tokenizer = SimpleNamespace(chat_template=source, special_tokens_map={})
    return model


THOUGHT = "{% if m.reasoning_content %}[T]{{ m.reasoning_content }}[/T]{% endif %}"
THINKS = template(assistant=THOUGHT + "{{ m.content }}")
QUESTION = [{"role": "user", "content": "Q"}]


@pytest.mark.parametrize(
    ("source", "text", "options", "reasoning"),
    [
        (THINKS, "Q[T]6*7[/T]42", {}, "6*7"),
        (THINKS, "Q42", {}, None),
        (THINKS, "Q[T]6*7[/T]42", {"reason": 3}, "6*7"),
        (THINKS, "Q42", {"reason": 0}, None),
        (template(assistant=THOUGHT + "{{ m.content }}", opening="[T]"), "Q6*7[/T]42", {}, "6*7"),
        (template(assistant=THOUGHT + "{{ m.content }}", opening="[T][/T]"), "Q42", {}, None),
        (
            template(assistant=THOUGHT + "{{ m.content }}", opening="[T]"),
            "Q[/T]42",
            {"reason": 0},
            None,
        ),
        (template(), "Q42", {}, None),
    ],
)
def test_a_reasoning_model_thinks_first(source, text, options, reasoning):
    result = ts.generate(thinker(source, text), QUESTION, NUMBER, **options)
    assert (result.reasoning, result.text) == (reasoning, "42")


def test_a_reasoning_model_leaves_half_of_the_budget():
    model = thinker(THINKS, "Q[T]" + "a" * 99, "Q[T]" + "a" * 20 + "[/T]42")
    result = ts.generate(model, QUESTION, NUMBER, 40)
    assert (result.reasoning, result.text) == ("a" * 20, "42")
    assert ts.generate(model, QUESTION, NUMBER, 40, reason=0).reasoning is None
    assert ts.generate(model, "Q", NUMBER, 40).reasoning is None
    begun = [*QUESTION, {"role": "assistant", "content": "It is "}]
    assert ts.generate(model, begun, NUMBER, 40).reasoning is None


@pytest.mark.parametrize("reason", [None, 0])
@pytest.mark.parametrize("opening", ["", "[T]"])
def test_a_constraint_with_its_own_thoughts_is_left_to_them(opening, reason):
    source = template(assistant=THOUGHT + "{{ m.content }}", opening=opening)
    opener = "" if opening else "[T]"
    model = thinker(source, f"Q{opener}6*7[/T]42")
    constraint = opener + ts.Text(until="[/T]") + NUMBER
    result = ts.generate(model, QUESTION, constraint, 60, reason=reason)
    assert (result.text, result.reasoning) == (f"{opener}6*7[/T]42", None)
    assert ts.generate(model, QUESTION, None, 60).reasoning == "6*7"


@pytest.mark.parametrize("opening", ["", "[T]"])
def test_tools_with_the_format_read_the_thoughts_themselves(opening):
    source = THINKING.replace("<think>", "[T]").replace("</think>", "[/T]")
    source = source.replace("{% if enable_thinking is false %}[T][/T]{% endif %}", opening)
    tools = ts.Tools([{"name": "f"}], format=ts.ChatFormat.from_template(source))
    model = thinker(source, "Q[T]6*7[/T]42".replace(opening, ""))
    reply = tools.read(ts.generate(model, QUESTION, tools, 60).text)
    assert (reply.reasoning, reply.content) == ("6*7", "42")
