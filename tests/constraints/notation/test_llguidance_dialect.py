"""llguidance's dialect of Lark, against what its documentation says."""

import itertools
import json
import operator
import pickle
import random
import re

import pytest
from lark_oracle import all_texts

import tokensieve as ts

PIECES = ["a", "b", "c", "ab", " ", ",", "<end>", "<|x|>", "<|y|>"]
END, X, Y = 6, 7, 8
VOCAB = ts.Vocabulary([piece.encode() for piece in PIECES], [END], [X, Y])

# A grammar, a pattern of Python's for the same texts, and the characters of the texts to try.
REGULAR = {
    "counts": ('start: "a"{2} "b"{,1} c{1,} "a"{1,2}\nc: "c"', "aab?c+aa?", "abc"),
    "hyphens": ('%llguidance {}\nstart: my-rule-> x\nmy-rule: MY-A\nMY-A: "a"', "a", "ab"),
    "and": ("start: A\nA: /[ab]*/ & /.*bb.*/ | /c/", "[ab]*bb[ab]*|c", "abc"),
    "not": ('start: A\nA: /[ab]{0,3}/ & ~("a" /.*/)', "(b[ab]{0,2})?", "abc"),
    "not-binds-tightest": ("start: A\nA: ~/a*/+ & /../", "(?!aa)..", "ab"),
    "not-in-a-rule": ('start: "a" ~/.*b.*/ "b"', "a[^b]*b", "abc"),
    "chunks": (
        'start: %regex {"substring_chunks": ["ab", "", "c", "ab", "a"]}',
        "|ab|c|a|abc|cab|aba|abcab|caba|abcaba",
        "abc",
    ),
    "words": (
        'start: %regex {"substring_words": "ab, a"}',
        "|ab|,| |a|ab,|, | a|ab, |, a|ab, a",
        "ab, ",
    ),
    "rust-classes": (r"start: /[[:alpha:]&&[^b]]\x{62}?/", "[ac]b?", "abc["),
    "rust-escapes": ('%llguidance {}\nstart: /[^\\\\"]\\x2e/', r'[^\\"]\.', 'a\\".'),
    "rust-laziness": ("%llguidance {}\nstart: /^a.*?b$/", "a.*b", "ab"),
    "json-escapes": (r'start: "\/\b\ud83d\ude00"{1}', "/\b😀", "/\b😀"),
    "look-ahead": ("%llguidance {}\nstart: /a(?!b)/ /./", "a[^b]", "abc"),
    "lazy": ("start: x /[ab]*/\nx[lazy]: /[ac]*b/", "[ac]*b[ab]*", "abc"),
    "suffix": ('start: x "c"\nx[suffix="bb"]: /.*/', "(b?[ac])*bbc", "abc"),
    "stop": ('start: x "c"\nx[stop=B]: /.*/\nB: "b"', "[ac]*bc", "abc"),
    "stop-written-again": ('start: y "bc"\ny: "c" x\nx[stop="b"]: /.*/', "c[ac]*bc", "abc"),
    "empty-stop": ('start: x "b"\nx[stop=""]: /a+/', "a+b", "ab"),
    "lazy-cuts-others-short": (
        'start: (call | TEXT)*\ncall: head "c"\nhead[lazy]: TEXT "bb"\nTEXT: /.*/',
        "(b?[ac]|bbc)*b?",
        "abc",
    ),
    "max-chars": ('start: x "b"\nx[max_chars=2]: /a*/', "a?a?b", "ab"),
    "no-tokens": ('start: x "b"\nx[max_tokens=0]: /a+/', "b", "ab"),
    "ignored-between": ('%llguidance {}\nstart: "a"? "bb" "c"\n%ignore " "', "(a *)?bb *c", "abc "),
    "ignored-after-a-list": ('%llguidance {}\nstart: "a"*\n%ignore " "', "(a *)*", "a "),
    "ignored-first": (
        '%grammar_options {"allow_initial_skip": true}\nstart: "a" "b"\n%ignore " "',
        " *a *b",
        "ab ",
    ),
    "ignored-once": (
        '%llguidance {"ignore_once": true}\nstart: "a" "b"\n%ignore / {1,2}/',
        "a {0,2}b",
        "ab ",
    ),
    "longest-match": ('%llguidance {}\nstart: A A\nA: /a+/\n%ignore " "', "a+ +a+", "a "),
    "nested": (
        'start: "a" %lark {\n  start: b b\n  b: "b"\n  %ignore " "\n} b\nb: %lark { start: "c" }',
        "ab *bc",
        "abc ",
    ),
}


@pytest.mark.parametrize(("text", "pattern", "alphabet"), REGULAR.values(), ids=REGULAR)
def test_a_feature_matches_the_texts_of_a_pattern(text, pattern, alphabet):
    grammar, texts = ts.Lark(text), list(all_texts(alphabet, 6 if len(alphabet) < 4 else 5))
    expected = [text for text in texts if re.fullmatch(pattern, text)]
    assert expected
    assert [text for text in texts if grammar.matches(text)] == expected


def test_substrings_of_random_texts():
    rng = random.Random(1)
    for _ in range(20):
        source = "".join(rng.choices("ab", k=rng.randrange(12)))
        grammar = ts.Lark(f"start: %regex {json.dumps({'substring_chars': source})}")
        assert all(grammar.matches(text) == (text in source) for text in all_texts("ab", 6))


def test_the_dialect_is_larks_unless_the_text_or_the_caller_says_otherwise():
    text = 'start: "ab" "ab"\n%ignore " "'
    assert ts.Lark(text).matches(" ab ab")
    assert not ts.Lark(text).matches("abab")
    for theirs in ts.Lark(text, dialect="llguidance"), ts.Lark("%llguidance {}\n" + text):
        assert theirs.matches("abab")
        assert not theirs.matches(" ab ab")
        assert pickle.loads(pickle.dumps(theirs)) == theirs != ts.Lark(text)
    with pytest.raises(ts.ConstraintError, match="Lark writes counts"):
        ts.Lark('start: "a"{2}', dialect="lark")


def test_a_schema_is_a_part_of_a_grammar():
    grammar = ts.Lark('start: "f" %json {\n "enum": ["}", [1, 2]] } ";"')
    assert grammar.matches('f"}";')
    assert grammar.matches("f[1, 2];")
    assert not grammar.matches("f[1];")


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ({}, ["[1,2]", "[1, 2]", "[ 1,2]"]),
        ({"whitespace_flexible": False}, ["[1,2]"]),
        ({"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}, ["[1, 2]"]),
    ],
)
def test_x_guidance_sets_the_whitespace(options, texts):
    grammar = ts.Lark(f"start: %json {json.dumps({'x-guidance': options, 'type': 'array'})}")
    assert [text for text in ["[1,2]", "[1, 2]", "[ 1,2]"] if grammar.matches(text)] == texts


def test_named_grammars_come_from_imports_or_from_a_list():
    whole, word, number = 'start: @word "=" @number', "start: /[a-z]+/", {"type": "integer"}
    listed = [
        {"lark_grammar": whole},
        {"name": "word", "lark_grammar": word},
        {"name": "number", "json_schema": number},
    ]
    imported = ts.Lark(whole, imports={"word": word, "number": json.dumps(number)})
    for grammar in imported, ts.Lark(json.dumps({"grammars": listed})):
        assert grammar.matches("x=1")
        assert not grammar.matches("x=y")
    with pytest.raises(ts.ConstraintError, match="contains itself"):
        ts.Lark("start: @own", imports={"own": 'start: "a" @own'})


def allowed_after(text, tokens, **options):
    matcher = ts.compile(ts.Lark(text), VOCAB).matcher(**options)
    assert all(map(matcher.advance, tokens))
    return list(matcher.allowed_tokens())


@pytest.mark.parametrize(
    ("text", "tokens", "allowed"),
    [
        ("start: <|x|> | <[1-2,8]>", [], [1, 2, X, Y]),
        ("start: <[3]>", [], [3]),
        ("start: <[^0-2,7]>", [], [3, 4, 5, Y]),
        ('start: <[*]> "c"', [], [0, 1, 2, 3, 4, 5, X, Y]),
        ('start: <[*]> "c"', [3], [2]),
        ('start: <[0]> "c" | "ab"', [0], [1, 2]),
        ("start: <[^7]>* <|x|>", [Y, 0, X], [END]),
        ('start: /.*/ <|x|> x\nx[lazy]: "c"', [0, X], [2]),
        ('start: x "c"\nx[lazy]: /.*/ <|x|>', [0, X], [2]),
        ('start: x ","\nx[max_tokens=2]: /[ab]*/', [3, 0], [5]),
        ('start: x "c"\nx[max_tokens=1, suffix=","]: /.*/', [3], [5]),
    ],
)
def test_tokens_are_matched_and_counted(text, tokens, allowed):
    assert allowed_after(text, tokens) == allowed


def test_a_set_of_tokens_closes_within_a_budget():
    text = 'start: <[0]> <[^0]>{2} | <[1]> "c" | <[2]>'
    assert [allowed_after(text, [], max_tokens=n) for n in (2, 3, 4)] == [[2], [1, 2], [0, 1, 2]]


def test_a_token_that_the_vocabulary_lacks_is_refused():
    for text in "start: <|z|>", "start: <[5-99]>":
        with pytest.raises(ts.Error, match="has no token"):
            ts.compile(ts.Lark(text), VOCAB)


@pytest.mark.parametrize(
    ("text", "written", "captures"),
    [
        ('start: x ("," x)*\nx[capture]: /[a-z]+/\n%ignore " "', "a , bc", {"x": ["a", "bc"]}),
        (
            'start[capture="all"]: x "."\nx[capture, suffix=/;+!/, stop_capture="end"]: /.*/',
            "é;;!.",
            {"all": ["é;;!."], "x": ["é;"], "end": [";!"]},
        ),
        (
            'start: sum\nsum[capture]: sum "+" term | term\nterm: /[0-9]/ | "(" sum ")"',
            "1+(2+3)+4",
            {"sum": ["1+(2+3)+4", "2+3"]},
        ),
        ('start: a\na: b "x" | "y"\nb[capture]: a "z"', "yzxzx", {"b": ["yzxz"]}),
        (
            'start: "f" %lark {\nstart[capture="v"]: %json {"type": "array"}\n}',
            "f[1]",
            {"v": ["[1]"]},
        ),
        ('start: "a"{2}', "aa", {}),
    ],
)
def test_captures(text, written, captures):
    grammar = ts.Lark(text)
    assert grammar.captures(written) == captures
    with pytest.raises(ts.NoValidOutput):
        grammar.captures(written + "?")


def test_a_grammars_captures_do_not_disturb_the_value_of_a_composition():
    grammar = ts.Lark("start[capture]: /[a-z]+/")
    assert (ts.JsonSchema({"type": "integer"}) + grammar).parse("12ab") == 12


def test_text_does_not_run_through_a_trigger_when_the_grammar_is_part_of_more():
    text = 'start: (call | TEXT)*\ncall: head /[0-9]/\nhead[lazy]: TEXT "<f"\nTEXT: /(?s:.*)/'
    grammar = {"type": "grammar", "syntax": "lark", "definition": text}
    tools = ts.Tools([{"type": "custom", "name": "f", "format": grammar}])
    for written, is_valid in ("a\n<f1x", True), ("", True), ("a<", True), ("a<fx", False):
        call = json.dumps({"name": "f", "arguments": {"input": written}})
        assert tools.matches(f"<tool_call>\n{call}\n</tool_call>") == is_valid
        assert (ts.Lark(text) + "</x>").matches(written + "</x>") == is_valid
        assert (
            ts.Lark(text.replace("TEXT)*", "TEXT)* <|x|>")).matches(written + "<|x|>") == is_valid
        )


def loop(steps, exit):
    return "start: p::0\np::_: " + "\n | ".join([f'"" %if {exit}', *steps])


def once(letters, also="true"):
    return [f'"{c}" p::set_bit({n}) %if and(bit_clear({n}), {also})' for n, c in enumerate(letters)]


def is_distinct(text):
    return len(set(text)) == len(text)


PARAMETRIC = {
    "permutation": (loop(once("abc"), "is_ones([0:3])"), lambda t: sorted(t) == list("abc")),
    "some-required": (loop(once("abc"), "bit_set(1)"), lambda t: is_distinct(t) and "b" in t),
    "pick": (
        loop(once("abcd", "bit_count_lt(_, 3)"), "bit_count_ge(_, 2)"),
        lambda t: is_distinct(t) and 2 <= len(t) <= 3,
    ),
    "pick-with-one": (
        loop(once("abcd"), "and(bit_set(2), bit_count_eq(_, 3))"),
        lambda t: is_distinct(t) and len(t) == 3 and "c" in t,
    ),
    "each-at-least-once": (
        loop([f'"{c}" p::set_bit({n})' for n, c in enumerate("abc")], "eq(_, 0x7)"),
        lambda t: set(t) == set("abc"),
    ),
    "counters": (
        loop(
            ['"a" p::incr([0:2]) %if lt([0:2], 2)', '"b" p::incr([2:4])', '"c" p::_'],
            "ge([2:4], 2)",
        ),
        lambda t: t.count("a") <= 2 <= t.count("b") and "d" not in t,
    ),
    "either": (
        loop(once("abc"), "or(bit_set(0), bit_set(1))"),
        lambda t: is_distinct(t) and "d" not in t and ("a" in t or "b" in t),
    ),
    "balance": (
        loop(['"a" p::incr(_) %if le(_, 1)', '"b" p::decr(_) %if ne(_, 0)'], "is_zeros(_)"),
        lambda t: re.fullmatch("(a(ab)*b)*", t),
    ),
    "toggle": (
        loop(['"a" p::bit_or(3)', '"b" p::clear_bit(0)', '"c" p::bit_and(1)'], "eq(_, 2)"),
        lambda t: re.fullmatch("[abc]*ab+", t),
    ),
    "empty-items": (
        loop([step.replace('" p', '"? p') for step in once("abc")], "is_ones([0:3])"),
        lambda t: is_distinct(t) and "d" not in t,
    ),
}


@pytest.mark.parametrize(("text", "is_valid"), PARAMETRIC.values(), ids=PARAMETRIC)
def test_a_parametric_rule(text, is_valid):
    grammar, letters = ts.Lark(text), "".join(c for c in "abcd" if f'"{c}"' in text)
    texts = list(all_texts(letters, 5))
    valid = [text for text in texts if is_valid(text)]
    assert [text for text in texts if grammar.matches(text)] == valid
    assert all(map(is_valid, grammar.examples(5)))
    # With a token for each letter and a budget, the masks lead to just the texts that fit.
    vocab = ts.Vocabulary([*map(str.encode, letters), b"<end>"], [len(letters)])
    pending, reached = [("", ts.compile(grammar, vocab).matcher(max_tokens=5))], []
    while pending:
        written, matcher = pending.pop()
        tokens = matcher.allowed_tokens()
        assert len(tokens)
        for token in tokens:
            if token == len(letters):
                reached.append(written)
            elif (fork := matcher.fork()).advance(token):
                pending.append((written + letters[token], fork))
    assert sorted(reached) == sorted(text for text in valid if len(text) <= 4)


def random_condition(rng, depth=0):
    """Its text, and whether it holds of a value."""
    if depth < 2 and rng.random() < 0.4:
        (a, first), (b, second) = (random_condition(rng, depth + 1) for _ in range(2))
        return rng.choice(
            [
                (f"not({a})", lambda p: not first(p)),
                (f"or({a}, {b})", lambda p: first(p) or second(p)),
                *[(f"and({a}, {b})", lambda p: first(p) and second(p))] * 3,
            ]
        )
    low, high = rng.choice([(0, 1), (1, 2), (2, 3), (2, 4), (0, 2), (0, 3), (0, 4), (0, 64)])
    name, number = rng.choice(["eq", "ne", "lt", "le", "gt", "ge"]), rng.randrange(4)
    prefix, measure = rng.choice([("", int), ("bit_count_", int.bit_count)])
    return (
        f"{prefix}{name}([{low}:{high}], {number})",
        lambda p: getattr(operator, name)(measure(p % 2**high >> low), number),
    )


def random_loop(rng):
    """A grammar, and its texts of up to four letters."""
    updates = {
        "set_bit(0)": lambda p: p | 1,
        "set_bit(1)": lambda p: p | 2,
        "set_bit(2)": lambda p: p | 4,
        "incr([2:4])": lambda p: p + 4 if p < 12 else p,
        "_": lambda p: p,
    }
    shared, steps = rng.choice([random_condition(rng, 1), ("true", lambda p: True)]), []
    for letter, (name, update) in zip("abc", rng.sample(list(updates.items()), 3), strict=True):
        own = (f"bit_clear({name[8]})", lambda p, f=update: f(p) != p) if "set" in name else shared
        own = rng.choice([own, own, own, shared, random_condition(rng, 2)])
        steps.append((letter, name, update, own))
    first, (exit, may_end) = rng.choice([0, 0, 1, 4]), random_condition(rng)
    text = loop(
        [f'"{c}" p::{name} %if and({it[0]}, {shared[0]})' for c, name, _, it in steps], exit
    )
    states = [("", first)]
    for written, p in states:
        allowed = [step for step in steps if len(written) < 4 and shared[1](p) and step[3][1](p)]
        states += [(written + letter, update(p)) for letter, _, update, _ in allowed]
    return text.replace("p::0", f"p::{first}"), {written for written, p in states if may_end(p)}


def test_random_parametric_rules_match_what_stepping_them_gives():
    rng, texts = random.Random(3), list(all_texts("abc", 4))
    for _ in range(300):
        text, valid = random_loop(rng)
        if valid:
            assert set(filter(ts.Lark(text).matches, texts)) == valid, text


@pytest.mark.parametrize(
    "rules",
    [
        'p::_: {first}\nmore::_: "," p::_ | "" %if is_ones([0:60])',
        'p::_: "" %if is_ones([0:60]) | {later}\ncomma::_: "" %if is_zeros(_) | "," %if ne(_, 0)',
    ],
)
def test_a_permutation_of_sixty_items_with_commas(rules):
    first = " | ".join(f'"k{n};" more::set_bit({n}) %if bit_clear({n})' for n in range(60))
    later = " | ".join(f'comma::_ "k{n};" p::set_bit({n}) %if bit_clear({n})' for n in range(60))
    grammar = ts.Lark("start: p::0\n" + rules.format(first=first, later=later))
    items = [f"k{n};" for n in random.Random(2).sample(range(60), 60)]
    assert grammar.matches(",".join(items))
    assert not any(
        grammar.matches(",".join(wrong)) for wrong in (items[1:], [items[1], *items[1:]])
    )


def test_a_permutation_ignores_text_only_between_its_items():
    grammar = ts.Lark(loop(once("abc"), "is_ones([0:3])") + '\n%ignore " "')
    for order in itertools.permutations("abc"):
        text = " ".join(order)
        assert grammar.matches(text)
        assert not grammar.matches(f" {text}")


def test_a_parametric_rule_with_too_many_values_is_refused_where_it_is_used():
    text = loop(['"a" p::incr(_)', '"b" p::decr(_)'], "is_zeros(_)")
    with pytest.raises(ts.LimitError, match="written out for each of its values") as caught:
        ts.Lark(text)
    assert text[slice(*caught.value.location)] == "p"


@pytest.mark.parametrize(
    ("text", "place", "reason"),
    [
        ('start: %json {"type": 5}', '{"type": 5}', "in the schema: .*/type"),
        ('start: %json {"type" 5}', "", r"JSON of `%json`: expected `:` \(line 1, column 22"),
        ('start: %json {"x-guidance": {"key_separator": "="}}', None, "separators must allow"),
        ('start: %regex {"substring": "a"}', "", "unknown field"),
        ("start: %regex {}", "{}", "takes one of"),
        ('start: %lark {\nx: "a"\n}', '\nx: "a"\n', "no rule `start`"),
        ("start: %lark {\nstart: y\n}", "y", "never defined"),
        ("start: @other", "@other", "pass its text in `imports`"),
        ('start[lazzy]: "a"', "lazzy", "did you mean `lazy`"),
        ('start[stop="a", suffix="b"]: "a"', "suffix", "one `stop` or `suffix`"),
        ('start[stop_capture="a"]: "a"', 'stop_capture="a"', "needs a `stop`"),
        ('start[lazy]: x\nx: "a"', "x", "rule `x` cannot be part"),
        ("start: A\nA: <|x|>", "<|x|>", "a token cannot be part"),
        ("start: <[5-3]>", "5-3", "ends before it starts"),
        ('start: "a" %if true', "%if", "needs the parameter"),
        ('start: p\np::_: "a"', "p", "needs a value"),
        ('start: p::0\np: "a"', "p", "is not parametric"),
        ('start: p::0\np::_: "a" %if bit_set(64)', "64", "0 to 63"),
        ('start: p::0\np::_: "a" %if odd(_)', "odd", "no condition"),
        ("%llguidance {}\nstart: /a{2,1}/", "/a{2,1}/", "cannot read this"),
    ],
)
def test_a_fault_is_located(text, place, reason):
    with pytest.raises(ts.ConstraintError, match=reason) as caught:
        ts.Lark(text)
    assert place in (None, text[slice(*caught.value.location)])


def test_what_has_no_effect_gets_a_warning():
    grammar = ts.Lark(
        '%llguidance {"no_forcing": true, "ignore_one": true}\nstart[temperature=.5]: "a"'
    )
    option, temperature = grammar.warnings
    assert "did you mean `ignore_once`" in option
    assert "`temperature` has no effect" in temperature


def test_a_file_as_windows_saves_it_reads_alike():
    text = '%llguidance {\n}\nstart: %lark {\n\tstart: %json {\n"const": 1}\n}\n | "a"\n'
    grammar = ts.Lark("\ufeff" + text.replace("\n", "\r\n"))
    assert set(grammar.examples(9)) == {"1", "a"}


@pytest.mark.parametrize("body", ["{0} {0}", '{0} & ~({0} "a")'])
def test_terminals_that_double_are_refused(body):
    terminals = "".join(f"T{n}: {body.format(f'T{n + 1}')}\n" for n in range(60))
    with pytest.raises(ts.LimitError):
        ts.Lark(f'start: T0\n{terminals}T60: "a"', dialect="llguidance")


def test_a_named_schema_may_have_a_byte_order_mark():
    assert ts.Lark("start: @one", imports={"one": '\ufeff{"const": 1}'}).matches("1")
