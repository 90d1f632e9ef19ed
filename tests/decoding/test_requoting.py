"""`revise` for quotes: the passage that is nearest to what the model meant."""

import json
import random
import re
from itertools import combinations
from typing import Annotated

import numpy as np
import pytest
from pydantic import BaseModel
from support.copying import ASCII, MERGED, copier, record

import tokensieve as ts
from tokensieve._decoding.passages import nearest

LEASE = (
    "The lease covers the second floor. These rooms were formerly let to Ann Lee. "
    'Rent of $1,250 is due in May, at the "old" office.'
)
CODE = "def f(x):\n\tif x:\n\t\treturn 1\n\treturn 2\n\ndef g(x):\n\treturn 1\n"
TOKENS = [*ASCII, "\t"]
FIELD = {"type": "string", "format": "quote"}


def cited(source=LEASE, **options):
    return closed({"v": FIELD}, quote=ts.Quote(source, **options))


def closed(fields, **formats):
    return ts.JsonSchema(record(**fields), extra_properties=False, formats=formats)


def answer(draft, constraint=None, tokens=TOKENS, then=(), **options):
    model = copier(*(json.dumps({"v": each}) for each in (draft, *then)), tokens=tokens)
    return ts.generate(model, ">", constraint or cited(), **{"max_tokens": 90} | options)


@pytest.mark.parametrize("tokens", [ASCII, MERGED])
@pytest.mark.parametrize(
    ("draft", "passage"),
    [
        ("The Second Floor", "the second floor"),
        ("It is the second floor", "the second floor"),
        ("Formerly let to Ann", "formerly let to Ann"),
        ("lease covering second floors", "lease covers the second floor"),
        ("lease covers floor", "lease covers the second floor"),
        ('at an "old" office', 'at the "old" office'),
        ("Ann Lee!", "Ann Lee"),
    ],
)
def test_a_paraphrase_becomes_its_passage_and_is_named(tokens, draft, passage):
    result = answer(draft, tokens=tokens)
    assert (result.value, result.value["v"].start) == ({"v": passage}, LEASE.find(passage))
    written = json.dumps(passage)[1:-1]
    named = [each for each in result.overrides if each.pointer]
    assert named == [ts.Override(7, "/v", draft, written, pytest.approx(1, 0.01), "constraint")]
    assert "".join(tokens[token] for token in result.tokens[:-1]) == result.text


def test_the_masks_alone_do_not_find_it():
    assert answer("The Second Floor", revise=False).value["v"].startswith("The ")


def test_a_verbatim_quote_costs_nothing_more():
    assert answer("second flo") == answer("second flo", revise=False)
    assert answer("second flo").overrides == ()


def test_a_draft_that_shares_no_word_leaves_whole_words():
    assert answer("Thesis", revise=False).value == {"v": "Thes"}
    assert answer("Thex", revise=False).value == {"v": "The"}
    result = answer("roof")
    assert (result.value, result.overrides[0].wanted) == ({"v": "rooms"}, "roof")


def test_a_bare_number_is_quoted_as_the_source_has_it():
    assert ts.generate(copier('{"v": 1,250}', tokens=MERGED), ">", cited()).value == {"v": "1,250"}


class Edit(BaseModel):
    v: Annotated[str, ts.Quote(CODE, unique=True)]


def test_an_old_string_gets_the_indentation_of_the_file():
    draft = "    if x:\n        return 1\n"
    assert answer(draft, Edit).value.v == "\tif x:\n\t\treturn 1\n"
    crlf = cited(CODE.replace("\n", "\r\n"))
    assert answer(draft, crlf, [*TOKENS, "\r"]).value["v"] == "\tif x:\r\n\t\treturn 1\r\n"


def test_a_line_break_that_was_not_escaped_is_only_a_spelling():
    result = ts.generate(copier('{"v": "g(x):\n\treturn 1"}', tokens=TOKENS), ">", Edit)
    assert (result.value.v, result.overrides[0].cause) == ("g(x):\n\treturn 1", "spelling")


@pytest.mark.parametrize("draft", ["return 1", "Return 1"])
@pytest.mark.parametrize("passage", ["return 1\n\treturn", "return 1\n\treturn 2"])
def test_the_model_goes_on_from_a_passage_that_is_not_unique(draft, passage):
    assert answer(draft, Edit, then=[passage]).value.v == passage


def test_a_passage_that_is_too_long_ends_after_a_word():
    assert answer("Lease covers the second", cited(max_chars=19)).value["v"] == "lease covers the"
    for budget in range(16, 34):
        result = answer("lease covers the second floor", max_tokens=budget)
        assert len(result.tokens) <= budget
        assert result.value["v"] in ("lease", "lease covers", "lease covers the", LEASE[4:27])
        assert result.finish == "closed_by_budget"
        assert {each.cause for each in result.overrides if each.pointer} == {"budget"}


def test_a_budget_that_only_the_first_try_ran_into_is_forgotten():
    sure = copier('{"v": "The Rent"}', json.dumps({"v": LEASE}))._table
    row = [{"R": 0.9, "l": 0.1}.get(token, 0.0) for token in [*ASCII, "end"]]
    model = ts.TableModel(ASCII, lambda text: row if text.endswith('"The ') else sure(text))
    assert ts.generate(model, ">", cited(), 36, revise=False).finish == "closed_by_budget"
    result = ts.generate(model, ">", cited(), 36)
    assert (result.value, result.finish) == ({"v": "Rent"}, "complete")


@pytest.mark.parametrize(
    "constraint", [ts.Quote(LEASE), ts.Choice(["?"]) | ts.Quote(LEASE, max_chars=30)]
)
def test_a_whole_text_is_revised(constraint):
    assert ts.generate(copier("The Second Floor"), ">", constraint).text == "the second floor"
    assert ts.generate(copier("Ann lee\nRent of"), ">", constraint).text == "Ann Lee"
    assert ts.generate(copier("ANN Lee; Rent"), ">", constraint, stop=";").text == "Ann Lee"


def test_a_whole_text_may_go_on_to_the_next_line():
    model = copier("if x :\n", "if x:\n\t\treturn 1", tokens=TOKENS)
    assert ts.generate(model, ">", ts.Quote(CODE)).text == "if x:\n\t\treturn 1"


def typed(v: Annotated[str, ts.Quote(LEASE)]): ...


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        (typed, {}),
        ({"name": "typed", "parameters": record(v=FIELD)}, {"formats": {"quote": ts.Quote(LEASE)}}),
        ({"name": "typed", "parameters": record(v={"x-tokensieve": {"quote": LEASE}})}, {}),
    ],
)
def test_an_argument_of_a_tool_is_revised(tool, options):
    tools = ts.Tools([tool], ("(", ")"), "required", False, **options)
    model = copier('({"name": "typed", "arguments": {"v": "ann lee"}})')
    result = ts.generate(model, ">", tools)
    assert result.value[0].arguments == {"v": "Ann Lee"}
    assert result.overrides[0].pointer == "/0/arguments/v"


def test_each_field_has_its_own_source_and_other_strings_are_left_alone():
    formats = {"quote": ts.Quote(LEASE), "other": ts.Quote("Lee, Ann: the second lease")}
    fields = {"a": FIELD, "b": FIELD | {"format": "other"}, "c": {"maxLength": 7, "type": "string"}}
    drafts = ["ann lee", "The Second Lease", "second floor"]
    right = ["Ann Lee", "the second lease", "second "]
    texts = (json.dumps(dict(zip("abc", right[:n] + drafts[n:], strict=True))) for n in range(3))
    result = ts.generate(copier(*texts), ">", closed(fields, **formats))
    assert list(result.value.values()) == right


def test_a_sampled_quote_is_what_the_masks_lead_to():
    for seed in range(3):
        options = {"temperature": 1.0, "seed": seed}
        assert answer("The Rent", **options) == answer("The Rent", revise=False, **options)


def test_a_stream_takes_nothing_back_and_speculation_changes_nothing():
    schema = closed({"a": {"type": "string"}, "v": FIELD}, quote=ts.Quote(LEASE))
    model = copier('{"a": "The long note", "v": "The Second Floor"}')
    pieces = list(ts.stream(model, LEASE + ">", schema))
    result = ts.generate(model, LEASE + ">", schema, speculate=True)
    assert "".join(each.delta for each in pieces) == result.text
    assert result.value["v"] == "the second floor"
    assert {"a": "The long n"} in [each.value for each in pieces]


@pytest.mark.parametrize(
    ("draft", "source", "passage"),
    [
        ("答案是东京都", "首都位于东京都的中心。", "东京都"),
        ("ÉCOLE normale", "Une école normale.", "école normale"),
        ("वह किताब", "यह किताब है", "किताब"),
        ("1956", "In the 1950s", ""),
        ("no, thanks.", "Yes, sir.", ""),
    ],
)
def test_words_are_those_of_the_script(draft, source, passage):
    assert nearest(draft, source) == passage


def test_erratic_models_give_valid_texts_within_their_budgets():
    tokens = [*'ab é"\\n{}[]:,v1\n', "ab", " a", '"a', 'a"', '":', '"}', ' "', "\\n", "b\n"]
    for seed in range(40):
        rng = random.Random(seed)
        source = "".join(rng.choices(["a", "ab", "b", " ", " ", "é", '"', "\\", "\n", "1"], k=30))
        quote = ts.Quote(source, rng.choice([0, 1, 4]), rng.choice([None, 12]), seed % 3 == 0)
        fields = {"v": FIELD, "a": {"type": "array", "items": FIELD}}
        constraint = closed(fields, quote=quote) if seed % 4 else quote

        def table(text, seed=seed):
            own = random.Random(f"{seed}{text}")
            return [own.random() ** 12 for _ in range(len(tokens) + 1)]

        model, budget = ts.TableModel(tokens, table), rng.randint(26, 50)
        result = ts.generate(model, "a", constraint, budget, speculate=seed % 2 == 0)
        assert constraint.matches(result.text)
        assert len(result.tokens) <= budget
        assert "".join(tokens[token] for token in result.tokens[:-1]) == result.text
        assert "".join(it.delta for it in ts.stream(model, "a", constraint, budget)) == result.text
        for each in result.overrides:
            assert result.text[each.offset :].startswith(each.written.replace("<end>", ""))


def test_a_passage_is_found_deep_in_a_long_source():
    source = "The rest is filler text. " * 20_000 + LEASE + " And the rest." * 20_000
    assert nearest("The rooms were let to ann Lee", source) == "rooms were formerly let to Ann Lee"


def test_the_nearest_passage_agrees_with_brute_force():
    def worth(draft, words):
        """Each letter of a common subsequence of words counts 1, and any other of `words` -1/2."""
        best = [0.0] * (len(words) + 1)
        for drafted in draft:
            row = [0.0]
            for at, word in enumerate(words):
                row.append(max(row[at], best[at + 1], best[at] + len(word) * (word == drafted)))
            best = row
        return 1.5 * best[-1] - 0.5 * len("".join(words))

    rng, lexicon = random.Random(0), ["a", "be", "cat", "door", "eleven", "fig", "go"]
    for _ in range(200):
        draft, words = rng.choices(lexicon, k=5), rng.choices(lexicon, k=12)
        most = max(worth(draft, words[i:j]) for i, j in combinations(range(13), 2))
        found = nearest(" ".join(draft), " ".join(words))
        assert worth(draft, re.findall(r"\w+", found)) == max(most, 0)


@pytest.mark.parametrize(
    ("field", "draft", "value"),
    [
        ({"enum": ["Rent", "lease of land"]}, "A lease", "Rent"),
        ({"type": "string", "pattern": r"^[012]\d:\d\d$"}, "3:45 PM", "15:45"),
        ({"type": "string", "maxLength": 3}, "rooms", "roo"),
    ],
)
def test_a_quote_elsewhere_changes_no_other_field(field, draft, value):
    model = copier(json.dumps({"k": draft}), json.dumps({"k": value, "v": "Ann Lee"}))
    quote, ann = ts.Quote(LEASE + " Come at 15:45."), ts.Regex("[A-Za-z ]+")
    with_quote, without = (
        ts.generate(model, ">", closed({"k": field, "v": FIELD}, quote=each), 90)
        for each in (quote, ann)
    )
    assert (with_quote.text, with_quote.overrides) == (without.text, without.overrides)


@pytest.mark.parametrize(("second", "passage"), [("May", "May"), ("Mayo", "Mayor")])
def test_a_word_of_the_source_does_not_grow_into_one_that_begins_alike(second, passage):
    sure = copier('{"v": "Unknown"}', json.dumps({"v": second}))._table
    row = [{"U": 0.6, "M": 0.4}.get(token, 0.0) for token in [*ASCII, "end"]]
    model = ts.TableModel(ASCII, lambda text: row if text.endswith(': "') else sure(text))
    assert ts.generate(model, ">", cited("The Mayor came in May.")).value == {"v": passage}


@pytest.mark.parametrize(
    ("draft", "source", "passage"),
    [
        ("😀 Fine Day", "😁, or else 😀 fine day.", "😀 fine day"),
        ("Écu à Paris", "Ève, un écu à Paris.", "écu à Paris"),
        ("京都中心", "亲人的都中心。", "都中心"),
    ],
)
def test_a_mask_may_overrule_within_a_character(draft, source, passage):
    class Bytewise(ts.TableModel):
        def _row(self, seq):
            written, own = bytes(seq)[1:], json.dumps({"v": draft}, ensure_ascii=False).encode()
            weights = np.full(257, 1e-6)
            weights[[ord('"'), ord("}"), 256]] = 1e-5
            if own.startswith(written) and written != own:
                weights[own[len(written)]] = 1
            return np.log(weights / weights.sum())

    model = Bytewise([bytes([byte]) for byte in range(256)], len)
    result = ts.generate(model, ">", cited(source), 60)
    assert (result.value, result.overrides[0].wanted) == ({"v": passage}, draft)


@pytest.mark.parametrize("draft", ["ann lee", "ANN LEE", "may"])
def test_a_short_draft_in_another_case_is_found_deep_in_a_long_source(draft):
    assert nearest(draft, "Filler text. " * 10_000 + LEASE).lower() == draft.lower()
