"""`Regex` against Python's own engines, and its masks against trying every token."""

import itertools
import random
import re
import sys
from collections import defaultdict
from functools import cache

import pytest
import regex
from llama_models.llama3.tokenizer import Tokenizer as Llama3Tokenizer
from support import models
from support.patterns import random_pattern, short_texts
from support.walking import byte_walks

import tokensieve as ts


def python_matcher(pattern):
    """Only `regex` reads a look-behind of varying width."""
    try:
        return re.compile(pattern).fullmatch
    except re.error:
        return regex.compile(pattern).fullmatch


def reference(pattern):
    """Python's matcher for a pattern whose classes have one reading."""
    # Before Python 3.14, \B fails on the empty text. That text needs both verdicts.
    earlier, later = (pattern.replace(r"\B", way) for way in (r"(?!\b|\A\Z)", r"(?!\b)"))
    earlier, later = python_matcher(earlier), python_matcher(later)
    return lambda text: later(text) and (text or earlier(text))


def unless_empty(pattern):
    try:
        return ts.Regex(pattern)
    except ts.ConstraintError as error:
        if "no text satisfies" not in str(error):
            raise
        return None


@pytest.mark.parametrize("flags", ["(?a)", "(?u)", "(?ai)", "(?ams)", "(?uim)"])
def test_random_patterns_match_as_in_python(flags):
    rng = random.Random(flags)
    texts, matched = short_texts(rng), 0
    for _ in range(400):
        pattern = flags + random_pattern(rng, python=True)
        constraint = unless_empty(pattern)
        found = set(filter(constraint.matches, texts)) if constraint else set()
        assert found == set(filter(reference(pattern), texts)), pattern
        matched += len(found)
    assert matched > 2000


@pytest.mark.parametrize("flags", ["", "(?i)", "(?ms)"])
def test_by_default_every_match_passes_re_and_ascii_texts_agree(flags):
    rng = random.Random(flags)
    rare = "İıiIſ½²\x1c\x85\u0301\U00011f04\U00011f50"
    texts = [*short_texts(rng), *rare, *map("".join, itertools.product(rare + "a é٣", repeat=2))]
    extras = ["", "", "i", "[^i]", "[^h-t]", "(?!i).", r"[^\w]", r"[^\D]", r"(?!\W).", r"(\w|\W)"]
    extras += [r"\w*+.", r"(?!\d++.$).*", r"(?:\S|a)?+"] * (sys.version_info >= (3, 11))
    beyond_ascii = 0
    for _ in range(250):
        pattern = flags + rng.choice(extras) + random_pattern(rng, True, rng.randint(1, 3))
        try:
            expected = set(filter(re.compile(pattern).fullmatch, texts))
        except re.error:
            continue
        constraint = unless_empty(pattern)
        found = set(filter(constraint.matches, texts)) if constraint else set()
        assert found <= expected, pattern
        assert not [t for t in expected - found if t and t.isascii() and "\x1c" not in t], pattern
        beyond_ascii += sum(not text.isascii() for text in found)
    assert beyond_ascii > 1000


@cache
def every_character():
    return "".join(map(chr, itertools.chain(range(0xD800), range(0xE000, 0x110000))))


@pytest.mark.parametrize("shorthand", "wWdDsS")
def test_unicode_shorthands_have_the_characters_of_this_python(shorthand):
    members = "".join(re.findall(rf"\{shorthand}+", every_character()))
    others = re.sub(rf"\{shorthand}+", "", every_character())
    assert ts.Regex(rf"(?u)(?:\{shorthand}|\p{{Cn}})*").matches(members)
    assert not ts.Regex(rf"(?su).*\{shorthand}.*").matches(others)
    assert not ts.Regex(rf"(?s).*\{shorthand}.*").matches(others)


def test_ignoring_case_admits_only_what_python_does():
    cased = [c for c in every_character()[:0x1F000] if c.lower() != c or c.upper() != c]
    everything = "".join(cased) + "\u1c89\ua7cb\ua7dc"
    for letter in cased:
        cases = re.findall(f"(?i){letter}", everything)
        assert not any(map(ts.Regex(f"(?i)[^{letter}]").matches, cases)), letter
        others = re.sub(f"(?i){letter}", "", everything)
        assert not ts.Regex(f"(?i).*{letter}.*").matches(others), letter


def test_walks_end_in_matches(byte_vocab):
    rng = random.Random(0)
    for _ in range(200):
        pattern = random_pattern(rng, python=True, depth=2)
        if constraint := unless_empty(pattern):
            for text in byte_walks(ts.compile(constraint, byte_vocab), 4, max_tokens=70):
                # Python backtracks for too long on a long text that nested repeats match.
                assert len(text) > 16 or python_matcher(pattern)(text), (pattern, text)


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        (r"\p{Lu}\p{Ll}+", ["Élan", "Да"], ["élan", "A1"]),
        (r"[\p{Greek}\P{L}]+", ["αβ 1"], ["a"]),
        (r"\p{Script=Han}\pN", ["日½"], ["に1"]),
        (r"\d\w\s", ["1_\v"], ["٣a ", "1é ", "1a\xa0"]),
        (r"(?u)\d\w\s", ["٣é\xa0", "1½\x1c"], ["a1 "]),
        (r"\W\D\S[^\w]", ["«éé—"], ["éaa-", "-٣a-", "-a\xa0-", "-aaé"]),
        (r"(?a)\W\D\S\b", ["é٣a"], ["é٣é"]),
        (r"[\s\S](?:\w|\W)[^\W_]", ["\xa0éa"], ["aaé"]),
        (r"(?=\d).(?!\d).", ["1é"], ["٣a", "1٣"]),
        (r"\b.\B.\b", ["éa", "aé"], ["a-"]),
        (r"\w++.", ["a-"], ["aé"]),
        (r"(?i)i[^i]", ["Ié"], ["ıa", "iı", "iİ"]),
        (r"-?\B", ["-"], [""]),
        (r"(?i)σk", ["Σ\u212a", "ςK"], ["sk"]),
        (r"(?ia)k", ["K"], ["\u212a"]),
        ("(?x) a \\  [ #] b # comment\n c", ["a #bc"], ["a#bc"]),
        (r"a$\n?", ["a", "a\n"], ["a\n\n"]),
        (r"a{,2}b{}c{x}]", ["aab{}c{x}]"], ["aaab{}c{x}]"]),
        (r"[]a][^]a]", ["]b"], ["a]"]),
        (r"\0\101\x41\u0041\U0001F600[\b]", ["\0AAA😀\b"], [""]),
        (r"(?P<word>a)(?#a \) note)+", ["aa"], [""]),
        (r"(?:a{1000}){1000}|b", ["a" * 10**6, "b"], ["a" * (10**6 - 1)]),
        (r"[ab]++b?c|d{1,2}+d", ["abc", "ddd"], ["dd"]),
        (r"a*+a|b?+b", ["bb"], ["a", "aa", "b"]),
        (r".*(?<=ab+)c", ["abbbc"], ["ac"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_syntax(pattern, matching, others):
    assert list(filter(ts.Regex(pattern).matches, matching + others)) == matching


@pytest.mark.parametrize(
    ("pattern", "part", "reason"),
    [
        (r"(é)\1", r"\1", "back-reference"),
        (r"(?P<n>a)(?P=n)", "(?P=n)", "back-reference"),
        (r"(a)?(?(1)b)", "(?(", "conditional"),
        (r"(?>a)", "(?>", "atomic"),
        (r"(ab)*+", "*+", "possessive"),
        (r"\N{DASH}", r"\N", "named characters"),
        (r"\ud800", r"\ud800", "surrogate"),
        (r"a\p{Nope}", r"\p{Nope}", "unknown Unicode property"),
        (r"a(?i)b", "(?i)", "must start the pattern"),
        (r"é[z-a]", "z-a", "ends before it starts"),
        (r"a(b", "(", "never closed"),
    ],
)
def test_a_refusal_points_at_its_cause(pattern, part, reason):
    with pytest.raises(ts.ConstraintError, match=reason) as caught:
        ts.Regex(pattern)
    assert pattern[slice(*caught.value.location)] == part


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.skipif(sys.version_info < (3, 11), reason="possessive quantifiers are newer")
def test_random_syntax_is_accepted_as_in_python():
    rng = random.Random(0)
    pieces = [*r"a1,-^$|*+?.(){}[]\\ ", "(?:", "(?=", "(?i:", "(?#", "(?P<n>", "[^", "{1}"]
    pieces += [r"\d", r"\b", r"\x4", r"\0"]
    texts = ["", *"a1,-^ ]{}\\", "aa", "a1", "1a", "a{", "a,"]
    for _ in range(5000):
        pattern = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        try:
            expected = list(filter(re.compile(pattern).fullmatch, texts))
        except re.error:
            expected = None
        try:
            constraint = unless_empty(pattern)
            found = list(filter(constraint.matches, texts)) if constraint else []
        except ts.ConstraintError as error:
            found = expected if re.search("possessive|back-reference", str(error)) else None
        assert found == expected, pattern


def vocabulary_of(tokens):
    return ts.Vocabulary([*tokens, b"<end>"], eos_token_ids=[len(tokens)])


def test_masks_hold_exactly_the_tokens_that_lead_to_a_match():
    """Cut down to a few short texts, a language can be listed with Python's engine."""
    letters = "ab1 é"
    texts = ["".join(t) for length in range(5) for t in itertools.product(letters, repeat=length)]
    tokens = [text.encode() for text in texts[1:31]] + [b"\xc3", b"\xa9", b"a\xc3", b"\xa9b", b"z"]
    vocab, rng = vocabulary_of(tokens), random.Random(0)
    for _ in range(300):
        pattern = rf"(?=[{letters}]{{0,4}}\Z)(?:{random_pattern(rng, python=True)})"
        pattern = rng.choice(["(?a)", "(?u)"]) + pattern
        language = {text.encode() for text in filter(reference(pattern), texts)}
        constraint = unless_empty(pattern)
        assert bool(language) == bool(constraint), pattern
        starts = {text[:end] for text in language for end in range(len(text) + 1)}
        index = constraint and ts.compile(constraint, vocab)
        for start in rng.sample(sorted(starts), min(len(starts), 20)):
            matcher = index.matcher()
            assert matcher.advance_text(start)
            expected = [at for at, token in enumerate(tokens) if start + token in starts]
            expected += [len(tokens)] * (start in language)
            assert matcher.allowed_tokens().tolist() == expected, (pattern, start)


def irregular_tokens(rng):
    """Some characters are missing, some come only with others, and some end in another token."""
    texts = ["".join(rng.choices("ab1 é", k=rng.randint(1, 3))) for _ in range(rng.randint(3, 14))]
    tokens = {text.encode() for text in texts}
    for token in rng.sample(sorted(tokens), 2) if len(tokens) > 1 else ():
        cut = rng.randint(0, len(token))
        tokens |= {token[:cut], token[cut:]} if rng.random() < 0.5 else {token[:cut]}
    return sorted(tokens - {b""})


def cheapest_endings(tokens, language):
    """The fewest tokens that complete each start of a text, where some do."""
    costs = dict.fromkeys(language, 0)
    starts = {text[:end] for text in language for end in range(len(text))} - language
    for start in sorted(starts, key=len, reverse=True):
        if ways := [costs[start + token] for token in tokens if start + token in costs]:
            costs[start] = 1 + min(ways)
    return costs


@pytest.mark.parametrize("drops_space", [False, True])
def test_irregular_vocabularies_lead_to_no_dead_end(drops_space):
    texts = ["".join(t) for length in range(5) for t in itertools.product("ab1 é", repeat=length)]
    rng, walked = random.Random(0), 0
    for _ in range(600):
        tokens = irregular_tokens(rng)
        if rng.random() < 0.3:
            options = rng.sample(texts, rng.randint(1, 60))
            constraint = ts.Choice(options)
        else:
            pattern = rf"(?u)(?=[ab1 é]{{0,4}}\Z)(?:{random_pattern(rng, True, depth=2)})"
            options = list(filter(reference(pattern), texts))
            constraint = unless_empty(pattern)
        costs = cheapest_endings(tokens, {option.encode() for option in options})
        if b"" not in costs:
            if constraint:
                with pytest.raises(ts.VocabularyError):
                    ts.compile(constraint, vocabulary_of(tokens))
            continue
        index = ts.compile(constraint, vocabulary_of(tokens))
        firsts = [token.removeprefix(b" ") if drops_space else token for token in tokens]
        for budget in (None, None, 2, 3, 5):
            try:
                matcher = index.matcher(max_tokens=budget, drop_first_space=drops_space)
            except (ts.BudgetError, ts.VocabularyError):
                assert budget or not ("" in options or costs.keys() & firsts), (constraint, tokens)
                continue
            text, pieces = b"", firsts
            while not matcher.is_finished:
                allowed = matcher.allowed_tokens().tolist()
                live = [at for at, piece in enumerate(pieces) if text + piece in costs]
                live += [len(tokens)] * (costs.get(text) == 0)
                case = (constraint, tokens, text, budget)
                assert allowed, case
                assert set(allowed) <= set(live) if budget else allowed == live, case
                token = rng.choice(allowed)
                assert matcher.advance(token), case
                text, pieces = text + [*pieces, b""][token], tokens
            walked += 1
    assert walked > 600


def test_a_missing_digit_is_avoided():
    vocab = vocabulary_of([b"1", b"2", b"x", b"y", b"3y"])
    matcher = ts.compile(ts.Regex("1(?:0|3x|3y)|23x|x[0-9]{2}"), vocab).matcher()
    assert matcher.allowed_tokens().tolist() == [0, 2]
    assert matcher.advance(2)
    assert matcher.allowed_tokens().tolist() == [0, 1]


@pytest.mark.parametrize(
    "frame",
    [
        r"(?!.*(?:{}))[a-z ]*\.",
        r"(?!.*\b(?:{})\b).{{0,40}}",
        "(?:(?!{}).)*",
        ".*(?:{}) ?",
        ".*(?:{})",
    ],
)
def test_searches_for_many_words_match_as_in_python(frame):
    rng = random.Random(frame)
    letters = "aaaabbbccdefghijklmnopqrstuvwxyz"
    words = ["".join(rng.choices(letters, k=rng.randint(2, 5))) for _ in range(40)]
    pattern = frame.format("|".join(words))
    pieces = [*words, *(word[:-1] for word in words * 5), *" ." * 30]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(2000)]
    expected = list(filter(re.compile(pattern).fullmatch, texts))
    assert expected
    assert list(filter(ts.Regex(pattern).matches, texts)) == expected
    check_masks(pattern, "dense", rng, steps=3)


@pytest.mark.parametrize("max_tokens", [None, 100])
def test_hundreds_of_excluded_words_fit_in_a_step(max_tokens):
    vocab = VOCABULARIES["llama3"]()
    pieces = (vocab.token_bytes(token).strip() for token in range(2000, 60000))
    words = [piece.decode() for piece in pieces if piece.isalpha() and len(piece) > 4][::50]
    index = ts.compile(ts.Text(until="\n\n", excluding=words), vocab)
    allowed = map(vocab.token_bytes, index.matcher(max_tokens=max_tokens).allowed_tokens().tolist())
    allowed = {piece.strip() for piece in allowed}
    assert b"the" in allowed
    assert allowed.isdisjoint(map(str.encode, words))


def test_many_stop_strings_give_masks(byte_vocab):
    rng = random.Random(0)
    stops = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(9000)]
    matcher = ts.compile(ts.Text(until=stops), byte_vocab).matcher()
    assert matcher.advance_text("- " + stops[-1])
    assert matcher.allowed_tokens().tolist() == [256]


def dense():
    """So many tokens over so few characters that masks are sifted, not walked."""
    rng = random.Random(0)
    short = (text for n in (2, 3, 4) for text in itertools.product("ab1 \né", repeat=n))
    mixes = ["a", "ab", "ab1", "aaaab ", "aé", "é😀", "abK_.-1 \né😀٣"]
    long = (rng.choices(mix, k=rng.randint(2, 24)) for mix in mixes for _ in range(150))
    whole = ["".join(text).encode() for text in itertools.chain(short, long)]
    cut = [token[rng.randint(0, 1) : -1] or token for token in rng.sample(whole, 300)]
    return vocabulary_of([*(bytes([byte]) for byte in range(256)), *whole, *cut])


VOCABULARIES = {
    "dense": dense,
    "llama3": lambda: ts.Vocabulary.from_tokenizer(Llama3Tokenizer.get_instance()),
    "smollm2": lambda: ts.Vocabulary.from_tokenizer(models.tokenizer(models.SMOLLM)),
    # It has no byte tokens, so most characters cannot be spelt.
    "flan-t5": lambda: ts.Vocabulary.from_tokenizer(models.tokenizer(models.T5)),
}


@cache
def load(name):
    """A vocabulary, and its text tokens by their first two bytes."""
    vocab, groups = VOCABULARIES[name](), defaultdict(list)
    for token in filter(vocab.is_text, range(vocab.size)):
        groups[vocab.token_bytes(token)[:2]].append(token)
    return vocab, groups


def check_masks(pattern, name, rng, steps):
    vocab, groups = load(name)
    matcher, text = ts.compile(ts.Regex(pattern), vocab).matcher(), b""
    for _ in range(steps):
        live = (tokens for start, tokens in groups.items() if matcher.fork().advance_text(start))
        legal = [token for tokens in live for token in tokens if matcher.validate([token])]
        ends = vocab.eos_token_ids if matcher.is_complete else ()
        wrong = {*legal, *ends}.symmetric_difference(matcher.allowed_tokens().tolist())
        assert not wrong, (pattern, text, [vocab.token_bytes(token) for token in wrong][:10])
        assert legal or ends, (pattern, text)
        if not legal:
            return
        for _ in range(rng.randint(1, 3)):
            token = rng.choice(legal)
            text += vocab.token_bytes(token) if matcher.advance(token) else b""


@pytest.mark.parametrize("flags", ["", "(?u)", "(?is)"])
def test_masks_of_random_patterns_equal_brute_force(flags):
    rng = random.Random(flags)
    frames = ["{}", "(?:{})+", ".{{0,9}}{}", "(?:{}|.){{3,20}}", r"(?!.*(?:{}))[^1]*", r"\w*{}"]
    frames += [r"(?!.*{}b)(?s:.{{9,70}})", r"(?:(?!{}1)[\s\S]){{0,40}}"]
    for _ in range(60):
        pattern = flags + rng.choice(frames).format(random_pattern(rng, python=True, depth=2))
        if unless_empty(pattern):
            check_masks(pattern, "dense", rng, steps=8)


@pytest.mark.parametrize("pattern", [r".{9,}\.", r"(?u)(?:\b\w+\W+){3}", "(?=.*😀)(?!.*ab).*1"])
def test_a_mask_near_the_budget_agrees_with_each_token(pattern):
    (vocab, _), rng = load("dense"), random.Random(pattern)
    index = ts.compile(ts.Regex(pattern), vocab)
    for max_tokens in (4, 5, 6):
        matcher = index.matcher(max_tokens=max_tokens)
        while not matcher.is_finished:
            legal = [token for token in range(vocab.size) if matcher.validate([token])]
            assert matcher.allowed_tokens().tolist() == legal
            matcher.advance(rng.choice(legal))


REAL_PATTERNS = [
    r"(?s).*",
    r".{0,20}",
    r".{17}\.",
    r"[^\"\\\n]{3,40}\"",
    r"[a-z]{1,6}(?: [a-z]{2,9}){2,5}\.",
    r"(?:[A-Z][a-z]+ ){2}\d{1,4}",
    r"[\w.+-]+@[a-z]+\.(?:com|org)",
    r"(?u)\w{2,12}(?:\s\w+)*",
    r"\p{Lu}\p{Ll}{3,}(?: \p{L}+)?",
    r"[а-яё ]{5,30}|[一-龥ぁ-ん]{2,9}。",
    r"[^\x00-\x7f]{1,5}[a-z]*",
    r"[a-zé😀-🙏 ]+",
    r"(?i)(?:select|update) [a-z_, ]+ from \w+",
    r"(?!.*\b(?:the|and|ing)\b).{5,60}",
    r"(?i)(?!.*(?:foo|he )).{30,200}",
    r"(?u)(?:\b\w+\b\W*){20}",
    r"(?=.*\d)(?=.*[A-Z])\S{8,16}",
    r"(?s).*</think>",
    r".*e.{6}",
    r"(?:[^e]{2}e?)*(?<!s)",
    r"(?m)(?:^- .{1,30}$\n){2,3}",
    r"[ \t]{0,70}[-=*]{18,90}",
]


@pytest.mark.parametrize("pattern", REAL_PATTERNS)
@pytest.mark.parametrize(("name", "steps"), [("llama3", 3), ("smollm2", 3), ("flan-t5", 3)])
def test_masks_of_real_vocabularies_equal_brute_force(pattern, name, steps):
    if name == "flan-t5":
        # It has no line feed and no less-than sign.
        pattern = pattern.replace(r"$\n", "").replace("(?:^-", "(?:-").replace("</", "/")
    check_masks(pattern, name, random.Random(pattern), steps)
