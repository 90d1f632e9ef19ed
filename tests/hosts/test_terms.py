"""A request's budget, stops and bans, tested without any host."""

import random
import re

import pytest
from serving_cases import allowed

import tokensieve as ts
from tokensieve._hosts.serving import for_clients, read_request
from tokensieve._hosts.stops import StopStrings
from tokensieve._hosts.terms import RequestGuard, Terms, Thinking

TOKENS = [b"<end>", b"a", b"b", b"[", b"]", b"<", b">"]
END, A, B, OPEN, CLOSE, LESS, MORE = range(7)
VOCAB = ts.Vocabulary(TOKENS, [END])
LIST = r"\[[ab]*\]"


def has_ended(output):
    return list(output[-2:]) == [LESS, MORE]


THINKING = Thinking([LESS, MORE], has_ended)


def guard_for(pattern=LIST, **terms):
    return RequestGuard(ts.compile(ts.Regex(pattern), VOCAB), Terms(**terms))


def mask(guard):
    """The allowed tokens, which must be exactly those that the guard accepts."""
    row = VOCAB.new_mask()[0]
    offered = allowed(row) & set(range(7)) if guard.fill(row) else set()
    assert offered == {token for token in range(7) if guard.fork().accept([token])}
    return offered


def draft(guard, rng):
    """Fills masks along a draft and takes it back, as a server that speculates does."""
    count = 0
    while count < 4 and not guard.is_finished and (offered := mask(guard)):
        count += guard.accept([rng.choice(sorted(offered))])
    guard.rollback(count)


@pytest.mark.parametrize("budget", [4, 5, 9])
@pytest.mark.parametrize(
    ("thinking", "pattern"),
    [
        (None, LIST),
        (THINKING, f"[^\0]*<>{LIST}"),
        (Thinking([LESS, MORE], has_ended, {OPEN}), f"[^[]*{LIST}"),
    ],
)
def test_every_output_matches_within_its_budget(budget, thinking, pattern):
    rng = random.Random(budget)
    for _ in range(30):
        guard, plain = (guard_for(max_tokens=budget, thinking=thinking) for _ in range(2))
        output = []
        while not guard.is_finished and len(output) < budget:
            draft(guard, rng)
            assert mask(guard) == mask(plain)
            output.append(rng.choice(sorted(mask(guard))))
            assert guard.accept(output[-1:]) and plain.accept(output[-1:])  # noqa: PT018
        assert re.fullmatch(pattern, "".join(TOKENS[token].decode() for token in output if token))
        assert guard.is_shaped == plain.is_shaped


def test_a_text_is_shaped_only_if_the_budget_narrowed_a_mask_on_its_way():
    guard = guard_for("a|b+a", max_tokens=2)
    assert guard.accept([B])
    assert mask(guard) == {A}
    guard.rollback(1)
    assert not guard.fork().is_shaped
    assert guard.accept([A, END])
    assert not guard.is_shaped
    guard.rollback(2)
    assert guard.accept([B, A])
    assert guard.is_shaped


def test_reasoning_is_closed_as_late_as_can_be():
    guard = guard_for(room=6, thinking=THINKING)
    assert mask(guard) == set(range(7)) - {END}
    assert guard.accept([A, A])
    assert not guard.is_shaped
    for token in (LESS, MORE, OPEN, CLOSE):
        assert mask(guard) == {token}
        assert guard.accept([token])
    assert guard.is_shaped


@pytest.mark.parametrize("budget", [5, 9])
def test_reasoning_that_has_an_opener_may_be_skipped(budget):
    guard = guard_for(max_tokens=budget, thinking=Thinking([LESS, MORE], has_ended, opener=B))
    for output in ([B, LESS, MORE, OPEN, CLOSE], [OPEN, A, A, A, CLOSE]):
        assert mask(guard) == {B, OPEN}
        assert guard.accept([*output, END])
        guard.rollback(6)


def test_a_run_is_banned_only_in_the_reasoning():
    guard = guard_for(thinking=Thinking([LESS, MORE], has_ended, banned=[[A, B]]))
    assert guard.accept([A])
    assert B not in mask(guard)
    assert guard.accept([LESS, MORE, OPEN, A, B])


@pytest.mark.parametrize(("closing", "offered"), [([LESS, MORE], set()), ((), {END, A, B})])
def test_stop_tokens_are_not_tried_one_by_one_in_the_reasoning(closing, offered, monkeypatch):
    guard = guard_for(stops=[END, A, B], thinking=Thinking(closing, has_ended))
    monkeypatch.setattr(guard, "validate", pytest.fail)
    assert mask(guard) == {OPEN, CLOSE, LESS, MORE} | offered


def test_an_error_in_the_hosts_parser_fails_only_its_request():
    guard = guard_for(thinking=Thinking([LESS, MORE], lambda output: output[9]))
    assert not guard.accept([A])
    assert "out of range" in guard.fault
    assert not mask(guard)


def test_reasoning_that_cannot_be_closed_may_leave_too_little():
    guard = guard_for(max_tokens=4, thinking=Thinking((), has_ended))
    assert not guard.accept([A, LESS, MORE])
    assert guard.fault == "reasoning took 3 tokens of max_tokens=4"


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"max_tokens": 1, "room": 9}, "max_tokens=1 is too small: .* about 2 tokens"),
        ({"max_tokens": 3, "thinking": THINKING}, "max_tokens=3 is too small: .* about 4 tokens"),
        ({"max_tokens": 9, "room": 1}, "the prompt leaves room .* only 1: .* about 2 tokens"),
        ({"ignore_eos": True}, "ignore_eos would write on"),
    ],
)
def test_terms_that_cannot_be_met_are_refused(terms, reason):
    with pytest.raises(ts.Error, match=reason):
        guard_for(**terms)


@pytest.mark.parametrize(
    ("terms", "output", "offered", "fault"),
    [
        ({"min_tokens": 2}, [OPEN, CLOSE], {END}, None),
        ({"min_tokens": 3}, [OPEN, CLOSE], set(), "after 2 tokens; lower min_tokens, which is 3"),
        ({"allowed": [OPEN, A, 99]}, [OPEN], {A}, None),
        ({"allowed": [A]}, [], set(), "ruled out by allowed_token_ids"),
        ({"banned": [[B], [OPEN, A, A]]}, [OPEN], {A, CLOSE}, None),
        ({"banned": [[B], [OPEN, A, A]]}, [OPEN, A], {CLOSE}, None),
        ({"banned": [[CLOSE]], "max_tokens": 3}, [OPEN, A], set(), "ruled out by bad_words"),
        ({"stops": [CLOSE], "max_tokens": 3}, [OPEN, A], set(), "ruled out by stop_token_ids"),
    ],
)
def test_a_ban_narrows_the_mask_or_is_named(terms, output, offered, fault):
    guard = guard_for(**terms)
    assert guard.accept(output)
    assert mask(guard) == offered
    assert offered or fault in guard.fault


def test_a_dead_end_in_a_draft_is_forgotten():
    guard = guard_for(min_tokens=3)
    assert guard.accept([OPEN, CLOSE])
    assert not mask(guard)
    guard.rollback(1)
    assert guard.accept([A, CLOSE, END])


@pytest.mark.parametrize("includes_stop", [False, True])
def test_a_stop_string_ends_the_text_only_where_it_matches(includes_stop):
    rng, pattern = random.Random(0), "(ab*a|b<)*"
    index, ends = ts.compile(ts.Regex(pattern), VOCAB), 0
    for _ in range(200):
        text = "".join(rng.choices(["aa", "aba", "abba", "b<"], k=4))
        strings = rng.sample(["b", "ba", "<a", "abb", "bab"], 2)
        cuts = [
            (string, end if includes_stop else end - len(string))
            for end in range(len(text) + 1)
            for string in sorted(strings)
            if text[:end].endswith(string)
        ]
        expected = next((cut for cut in cuts if re.fullmatch(pattern, text[: cut[1]])), None)
        stops, length, found = StopStrings(index, strings, includes_stop), 0, None
        while found is None and length < len(text):
            length += rng.randint(1, 3)
            found = stops.find(text[:length])
        assert found == expected
        ends += found is not None
    assert 20 < ends < 200


def test_stop_strings_start_after_the_reasoning():
    stops = StopStrings(ts.compile(ts.Regex("a+"), VOCAB), ["b"], after="<>")
    assert [stops.find("ab<>aab"[:length]) for length in (2, 3, 6, 7)] == [None] * 3 + [("b", 6)]


@pytest.mark.parametrize(
    ("text", "kind", "advice"),
    [
        ("(" * 5000 + ")" * 5000, "regex", "TOKENSIEVE_LIMITS"),
        ('begin: "a"', "grammar", "define it"),
        (r"(a)\1", "regex", "no mask can enforce it"),
        ('{"$ref": "other.json"}', "json", "under `$defs`"),
        ("%import other.A\nstart: A", "grammar", "write its rules"),
        ('{"grammars": [{"lark_grammar": "start: /a/"}], "max_tokens": 3}', "grammar", "request"),
        ('{"type": "object", "tools": [{"type": "object"}]}', "json", "the request's `tools`"),
    ],
)
def test_a_client_gets_no_advice_for_python(text, kind, advice):
    with pytest.raises(ts.Error) as caught:
        ts.compile(read_request(text, kind), VOCAB)
    message = for_clients(caught.value)
    assert advice in message
    assert not re.search("set_limits|pass `|`(check|resources|imports|Tools)`|matcher", message)
