"""A hole's masks, stops and ends, against predicates applied to every short text."""

import json
import re
from functools import cache
from itertools import product

import pytest
from support.programs import everything, noisy, one_hole, talker

import tokensieve as ts
from tokensieve._decoding.masks import tokens_of
from tokensieve._decoding.output import Output
from tokensieve._decoding.rules import Rules
from tokensieve._holes import make_hole
from tokensieve.where import chars, contains, sentences, starts_with, tokens, words

ALPHABET = "aé ."
TOKENS = [*ALPHABET, "aa", "a ", " a", "é.", ". a", "..", " é a", "a.é"]
VOCAB = noisy(TOKENS).vocab


@cache
def texts(longest):
    return ["".join(text) for n in range(longest + 1) for text in product(ALPHABET, repeat=n)]


def count_sentences(text):
    return text.count(".") + (text.rpartition(".")[2] != "")


CASES = {
    "words": (words(1, 2), lambda t: 1 <= len(t.split()) <= 2),
    "no words": (words(max=0), lambda t: not t.split()),
    "sentences": (sentences(2, 2), lambda t: count_sentences(t) == 2),
    "few sentences": (sentences(max=1), lambda t: count_sentences(t) <= 1),
    "and": (chars(2, 4) & contains("é."), lambda t: 2 <= len(t) <= 4 and "é." in t),
    "not": (words(max=1) & ~contains("é"), lambda t: len(t.split()) <= 1 and "é" not in t),
    "or": (
        ts.Choice(["a", "a a"]) | (starts_with(".") & chars(max=3)),
        lambda t: t in ("a", "a a") or (t[:1] == "." and len(t) <= 3),
    ),
    "not or": (
        ~(words(min=2) | contains("..")) & ts.Regex("[a. ]*a"),
        lambda t: len(t.split()) < 2 and ".." not in t and bool(re.fullmatch("[a. ]*a", t)),
    ),
    # Each part alone allows a first "a", after which nothing satisfies both.
    "jointly dead": (ts.Regex("a\\.|é+") & ~contains("."), lambda t: bool(re.fullmatch("é+", t))),
}
STOPS = [
    {},
    {"stop_at": ". "},
    {"stop_before": ". "},
    {"stop_before": ["a.", "aa.", " "]},
    {"stop_at": "é", "stop_before": ts.Regex("\\.+a")},
]


def cut(text, holds, stops):
    """The value at the earliest-ending, longest stop that leaves a valid one; else None."""
    for end in range(len(text) + 1):
        for start in range(end):
            for kind, given in stops.items():
                each = given if isinstance(given, list) else [given]
                patterns = [getattr(stop, "pattern", None) or re.escape(stop) for stop in each]
                value = text[: end if kind == "stop_at" else start]
                if re.fullmatch("|".join(patterns), text[start:end]) and holds(value):
                    return value
    return None


@pytest.mark.parametrize("case", CASES)
def test_languages_are_their_predicates(case):
    constraint, holds = CASES[case]
    assert [t for t in texts(5) if constraint.matches(t)] == list(filter(holds, texts(5)))


@pytest.mark.parametrize("stops", STOPS, ids=str)
@pytest.mark.parametrize("case", CASES)
def test_masks_and_cuts_equal_brute_force(case, stops):
    constraint, holds = CASES[case]
    value_of = cache(lambda text: cut(text, holds, stops))
    ends_stop = [s for s in texts(3) if "stop_before" in stops and cut(s, "".__eq__, stops) == ""]

    @cache
    def can_finish(text):
        return any(holds(text + rest) for rest in texts(3))

    def is_viable(text):
        starts = (at for at in range(len(text)) if holds(text[:at]))
        is_in_stop = any(
            value_of(text + stop[-n:]) is not None and not can_finish(text)
            for _ in starts
            for stop in ends_stop
            for n in (1, 2)
        )
        return value_of(text) is not None or can_finish(text) or is_in_stop

    rules = Rules(make_hole(None, constraint, **stops), VOCAB)
    pending = [("", Output.start(rules, ts.Seq()))]
    for text, output in pending:
        allowed = {TOKENS[token] for token in tokens_of(output.mask(), VOCAB)}
        assert allowed == {token for token in TOKENS if is_viable(text + token)}, text
        assert output.can_end == holds(text)
        for number, token in enumerate(TOKENS):
            after = output.after(number)
            assert (after is not None) == (token in allowed)
            if after is not None:
                value = after.text if after.finish else None
                assert value == value_of(text + token)
                if value is None and len(token) == 1 and len(text) < 2:
                    pending.append((text + token, after))


def test_words_split_as_python_does():
    blanks = [chr(code) for code in range(0x3100) if words(2, 2).matches(f"a{chr(code)}b")]
    assert blanks == [chr(code) for code in range(0x3100) if chr(code).isspace()]


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"stop_at": "END"}, "one END"),
        ({"stop_before": "END"}, "one "),
        ({"stop_before": ["ND", "END", "D t"]}, "one "),
        ({"stop_before": "END", "where": words(min=2)}, "one END two "),
        ({"stop_at": re.compile("w.", re.IGNORECASE)}, "one END two"),
        ({"stop_before": "never"}, "one END two END."),
        ({"stop_before": "\u2603"}, "one END two END."),
        # The model's next token, "D t", would begin a third word.
        ({"where": words(max=2)}, "one EN"),
        ({"where": tokens(max=2)}, "one E"),
        ({"stop_before": "END", "where": tokens(min=5)}, "one END two "),
    ],
    ids=str,
)
def test_stops_span_tokens_and_end_inside_them(options, value):
    pieces = ["one", " E", "N", "D", "D t", "wo ", "END.", " ", "E", "t"]
    result = one_hole(**options).run(talker(pieces, "one END two END."))
    assert (result.value, result.text) == (value, value)


def test_soft_end_takes_what_positive_constraints_refuse():
    model = ts.TableModel(["a", "b", "c"], lambda _: [0.4, 0.3, 0.2, 0.1])
    where = ts.Regex("[ab]?") & ~contains("b")
    assert everything(one_hole(where=where), model) == pytest.approx({"": 0.3, "a": 0.4})
    assert everything(one_hole(where=where, end="eos"), model) == pytest.approx(
        {"": 0.1, "a": 0.04}
    )
    capped = one_hole(where=ts.Regex("a+") & tokens(max=1), end="eos")
    assert everything(capped, model) == pytest.approx({"a": 0.4})


def test_argmax_compares_single_tokens_and_not_their_sum():
    model = ts.TableModel(
        ["1", "x", "y"], lambda t: [0.4, 0.3, 0.3, 0] if len(t) < 3 else [0, 1, 0, 0]
    )
    assert one_hole("", int).run(model).value == 111


@pytest.mark.parametrize(
    ("where", "holds"),
    [
        (
            ~ts.check(lambda t, done: True if "ab" in t else False if done else None),
            lambda t: "ab" not in t,
        ),
        (
            ts.Regex("b+") | ts.check(lambda t, done: t == t[::-1] if done else None),
            lambda t: t == t[::-1],
        ),
        (contains("b") | tokens(max=1), lambda t: "b" in t or len(t) <= 1),
        (~(tokens(2, 2) & starts_with("a")), lambda t: not (len(t) == 2 and t[0] == "a")),
    ],
)
def test_checks_combine_by_kleene_logic(where, holds):
    found = everything(one_hole(where=chars(max=3) & where), noisy(["a", "b"]))
    every = ("".join(text) for n in range(4) for text in product("ab", repeat=n))
    assert set(found) == set(filter(holds, every))


def test_checks_are_tested_lazily():
    seen = []

    def no_a(text, done):
        seen.append(text)
        return False if "a" in text else done or None

    model = ts.TableModel(list("abcdef"), lambda _: [6, 5, 4, 3, 2, 1, 0])
    result = one_hole(where=ts.check(no_a) & chars(1, 1)).run(model)
    assert (result.value, set(seen)) == ("b", {"a", "b"})
    assert result.usage.check_calls == len(seen)


def test_a_schema_takes_further_constraints_and_stops():
    model = noisy([*"[],12", "]x", "x"])
    schema = {"type": "array", "items": {"enum": [1, 2]}, "maxItems": 2}
    found = everything(one_hole("", schema, where=contains("2") & ~contains(",1")), model)
    assert set(found) == {"[2]", "[1,2]", "[2,2]"}
    for stop in ({"stop_at": "]"}, {"stop_before": "x"}):
        assert one_hole("", schema, **stop).run(talker(model.pieces, "[1]x")).value == [1]


@pytest.mark.parametrize("char", "é語😀")
def test_a_check_is_not_slipped_past_by_part_of_a_character(char):
    pieces = [b"a", *(bytes([byte]) for byte in char.encode())]
    model = ts.TableModel(pieces, lambda _: [1, *[2] * (len(pieces) - 1), 1])
    for wanted in ("a", char):
        only = ts.check(lambda text, done: text == wanted or (text == "" and not done and None))  # noqa: B023
        assert one_hole(where=only & chars(1, 1)).run(model).value == wanted


def test_a_last_token_never_splits_a_character():
    model = ts.TableModel([b"a", b"\xc3", b"\xa9"], lambda _: [0.3, 0.5, 0.2, 0])
    assert one_hole(where=tokens(max=3)).run(model).value == "éa"


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"where": [chars(max=1), contains("ab")]}, ts.ConstraintError),
        ({"where": tokens(min=3) & tokens(max=2)}, ts.ConstraintError),
        ({"where": ts.Choice(["z"])}, ts.VocabularyError),
        ({"stop_at": ""}, ts.ConstraintError),
        ({"stop_at": 3}, TypeError),
        ({"where": "a+"}, TypeError),
        ({"where": ts.potential(len)}, TypeError),
        ({"end": "hard"}, ValueError),
    ],
    ids=str,
)
def test_bad_holes_are_refused_before_the_model_is_called(options, error):
    model = noisy(["a", "b"])
    with pytest.raises(error):
        one_hole(**options).run(model)
    assert model.calls == 0


NESTED = ts.Gbnf('root ::= "a" root "b" | "b"')
ASCII = [chr(code) for code in (9, 10, *range(32, 127))]
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "tags": {"type": "array"},
        "age": {"type": "integer"},
    },
    "required": ["name", "age"],
}


def samples(invocation, model, n=12):
    """The texts of `n` draws, none of which may die."""
    result = invocation.run(model, ts.sample(n), seed=0)
    assert len(result.alternatives) == n - 1
    return [each.text for each in (result, *result.alternatives)]


@pytest.mark.parametrize("pieces", [["a", "b"], ["a", "b", "aab", "bb"]], ids=str)
def test_a_grammar_and_a_length_leave_every_text_and_no_dead_end(pieces):
    hole = one_hole(where=[NESTED, chars(2, 7)])
    assert set(samples(hole, noisy(pieces, floor=1), 200)) == {"abb", "aabbb", "aaabbbb"}


@pytest.mark.parametrize(
    ("where", "holds"),
    [
        (chars(max=30), lambda text: len(text) <= 30),
        (chars(90, 95), lambda text: 90 <= len(text) <= 95),
        (words(5, 6) & chars(max=40), lambda text: 5 <= len(text.split()) <= 6),
        (contains("Oslo") & chars(max=35), lambda text: "Oslo" in text and len(text) <= 35),
        (contains("[]") & words(max=1) & chars(max=40), lambda text: "[]" in text),
        (tokens(max=25), lambda text: len(text) <= 25),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_schema_with_further_constraints_has_no_dead_end(where, holds):
    for text in samples(one_hole("", PERSON, where=where), noisy(ASCII), 3):
        assert holds(text)
        assert {"name", "age"} <= json.loads(text).keys() <= PERSON["properties"].keys()


def test_parts_with_no_text_in_common_are_refused():
    with pytest.raises(ts.ConstraintError, match="no text was found for all of Gbnf"):
        one_hole(where=[NESTED, chars(2, 2)]).run(noisy(["a", "b"]))


@pytest.mark.parametrize("prompt", ["", "a "])
@pytest.mark.parametrize("stops", STOPS, ids=str)
@pytest.mark.parametrize("case", ["sentences", "and", "not or"])
def test_a_count_of_tokens_leaves_no_dead_end(case, stops, prompt):
    constraint, holds = CASES[case]
    hole = one_hole(prompt, where=constraint & tokens(max=3), **stops)
    assert all(holds(text[len(prompt) :]) for text in samples(hole, noisy(TOKENS), 60))


ANSWER = ts.Choice(["yes", "no"])


@pytest.mark.parametrize("decoder", [ts.argmax(), ts.beam(2), ts.smc(200, seed=0)], ids=str)
@pytest.mark.parametrize("end", ["soft", "eos"])
@pytest.mark.parametrize(
    "constraint",
    [
        ANSWER + ts.Token("<end>"),
        ANSWER + ts.Token(3),
        ANSWER + "<end>",
        ts.Text(until="<end>", max_tokens=1),
        ANSWER + ts.Token("<end>").repeat(0, 1),
        ANSWER + ts.Token("<end>") + ANSWER,
        ts.JsonSchema({"const": 7}) + ts.Token(3),
    ],
    ids=repr,
)
def test_a_hole_may_name_the_end_token(constraint, end, decoder):
    model = ts.TableModel(["yes", "no", "7"], lambda text: [9, 1, 1, 20] if text else [40, 4, 2, 1])
    result, expected = (
        one_hole("", constraint, end=end).run(model, decoder),
        ts.generate(model, "", constraint),
    )
    assert (result.text, result.value) == (expected.text, expected.value)
