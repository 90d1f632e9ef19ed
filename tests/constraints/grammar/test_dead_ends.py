"""Generated grammars with look-around, longest matches, words and indentation: no mask leads to a
dead end, and every token that one offers is taken, with or without a budget."""

import functools
import itertools
import os
import random
import re

import pytest
from support.walking import vocabulary

import tokensieve as ts

GRAMMARS = int(os.environ.get("TOKENSIEVE_GRAMMARS", "40"))
LETTERS = "ab;é "
TERMINALS = [
    *["a", "b", ";", "ab", "a+", "[ab]+", "b[ab]*", "[aé]{1,3}", "a|ab;", "(?:ab)+", "a(?:;b)?"],
    *["a(?!b)", "a(?=b)", "[ab](?!;a)", "a(?!b+;)", "b(?=a*;)", "a(?![ab;]*é)"],
    *["a+(?!a)", "a(?=;b;)"],
    *[r"a\b", r"\bb+", r"[aé]+\b", r"\Bb", "(?<=a)b", "(?<!a)[ab]", "(?<!;)a+", "(?<= )a", r"b\Z"],
    *["(?!ab)[ab]+", "b(?!.*a)", "a(?=.*b)", ";(?! )", "a(?!(?:;b){2})", "[^ ]b(?!é)"],
]
IGNORED = ['" "', "/ +/", "/ (?=a)/", "/ (?!;)/", "/;[ab]*/", "/(?<=a) /"]
NEWLINES = [r"/(\n *)+/", r"/\n */", r"/(\n(  )*)+/", r"/(\n *)+(?!;)/"]
LONG = b"a\xc3~\xa9a~\xa9;\xc3~ab;~a;b~bab~a b~aaa~;b;~\n ~\n  ~a\n~a\n a~\n b~\nb"
FAVOURED = [
    *(bytes([byte]) for byte in "ab;é \n".encode()),
    *("".join(pair).encode() for pair in itertools.product(LETTERS, repeat=2)),
    *LONG.split(b"~"),
]
# With every byte as a token, no search of tokens covers for the masks.
PIECES = FAVOURED + [bytes([byte]) for byte in range(256) if bytes([byte]) not in FAVOURED]
VOCAB = vocabulary(PIECES)


def draw(rng, allowed):
    favoured = [token for token in allowed if not len(FAVOURED) <= token < len(PIECES)]
    return rng.choice(favoured if favoured and rng.random() < 0.9 else allowed)


def random_rules(rng):
    """For each rule its alternatives, as lists of patterns and of the numbers of rules."""
    count, terminals = rng.randint(1, 3), rng.sample(TERMINALS, rng.randint(2, 5))

    def symbol():
        return rng.randrange(count) if rng.random() < 0.3 else rng.choice(terminals)

    def alternative():
        return [symbol() for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 3, 4]))]

    return [[alternative() for _ in range(rng.randint(1, 3))] for _ in range(count)]


def written(rules):
    def show(symbols):
        return " ".join(f"r{s}" if isinstance(s, int) else f"/{s}/" for s in symbols)

    return "".join(f"r{at}: {' | '.join(map(show, body))}\n" for at, body in enumerate(rules))


@functools.cache
def ending_before(pattern, left):
    return re.compile(rf"(?:{pattern})(?=(?s:.{{{left}}})\Z)")


def derives(rules, text):
    """Whether rule 0 has `text`, by trying every division with Python's `re`."""
    size, ends = len(text), {}

    def after(symbol, at):
        if isinstance(symbol, int):
            return ends.get((symbol, at), ())
        later = range(at + 1, size + 1)
        return [end for end in later if ending_before(symbol, size - end).match(text, at)]

    while True:
        known = sum(map(len, ends.values()))
        for (rule, body), start in itertools.product(enumerate(rules), range(size + 1)):
            for symbols in body:
                places = {start}
                for symbol in symbols:
                    places = {end for at in places for end in after(symbol, at)}
                ends.setdefault((rule, start), set()).update(places)
        if known == sum(map(len, ends.values())):
            return size in ends[0, 0]


def checked_mask(matcher, text):
    allowed = matcher.allowed_tokens().tolist()
    assert allowed, f"a dead end after {text!r}"
    assert allowed == [t for t in range(len(PIECES) + 1) if matcher.validate([t])], text
    return allowed


def spelled(tokens):
    return b"".join(PIECES[token] for token in tokens if token < len(PIECES))


def close(index, constraint, tokens, rng, slack=0):
    """Finishes `tokens` at random, within about the least budget that takes them."""
    for budget in range(len(tokens) + 1, 400):
        try:
            matcher = index.matcher(max_tokens=budget + slack)
        except ts.BudgetError:
            continue
        if all(map(matcher.advance, tokens)):
            break
    else:
        pytest.fail(f"nothing finishes {spelled(tokens)!r}")
    tokens = list(tokens)
    while not matcher.is_finished:
        tokens.append(draw(rng, checked_mask(matcher, spelled(tokens))))
        assert matcher.advance(tokens[-1])
    assert len(tokens) <= budget + slack
    assert constraint.matches(spelled(tokens)), spelled(tokens)


def short_texts(letters, longest):
    return ("".join(t) for n in range(longest + 1) for t in itertools.product(letters, repeat=n))


def check(constraint, rng, letters=LETTERS):
    """Returns whether it has any text."""
    try:
        index = ts.compile(constraint, VOCAB)
    except ts.ConstraintError:
        assert not any(map(constraint.matches, short_texts(letters, 4)))
        return False
    for text in filter(constraint.matches, short_texts(letters, 4)):
        matcher = index.matcher()
        for byte in text.encode():
            token = PIECES.index(bytes([byte]))
            assert token in matcher.allowed_tokens(), f"the mask rules out {text!r}"
            assert matcher.advance(token)
    for slack in range(4):
        close(index, constraint, [], rng, slack * 2)
        matcher, tokens = index.matcher(), []
        for _ in range(8):
            allowed = [t for t in checked_mask(matcher, spelled(tokens)) if t < len(PIECES)]
            if not allowed:
                break
            tokens.append(draw(rng, allowed))
            assert matcher.advance(tokens[-1])
            close(index, constraint, tokens, rng)
    return True


def read(source, **options):
    """None if it is refused, which takes a reason and a place."""
    print(source, options)
    try:
        return ts.Lark(source, **options)
    except ts.ConstraintError as error:
        refusal = error
    assert re.search("no text matches|cannot be separated|look-behind cannot tell", str(refusal))
    return None


def test_look_around_agrees_with_re_and_leads_to_no_dead_end():
    rng, walked = random.Random(0), 0
    for _ in range(GRAMMARS):
        rules = random_rules(rng)
        texts = [text for text in short_texts("ab;é", 3) if derives(rules, text)]
        if (grammar := read(written(rules), start="r0")) is None:
            assert not texts
            continue
        assert list(filter(grammar.matches, short_texts("ab;é", 3))) == texts
        walked += check(grammar, rng)
    assert walked > GRAMMARS / 3


@pytest.mark.parametrize("lexer", ["words", "exact", "greedy"])
def test_ignored_text_and_longest_matches_lead_to_no_dead_end(lexer):
    rng, walked = random.Random(lexer), 0
    for _ in range(GRAMMARS):
        ignored = rng.sample(IGNORED, rng.randint(lexer != "greedy", 2))
        source = written(random_rules(rng)) + "".join(f"%ignore {each}\n" for each in ignored)
        grammar = read(source, start="r0", lexer=lexer)
        walked += grammar is not None and check(grammar, rng)
    assert walked > GRAMMARS / 3


def test_indentation_leads_to_no_dead_end():
    rng, walked = random.Random(1), 0
    for _ in range(GRAMMARS):
        source = (
            f"start: line{rng.choice(['+', '', '~2'])} {rng.choice(['', '', 'r0'])}\n"
            f"line: r0 _NEWLINE | /{rng.choice(TERMINALS)}/ _NEWLINE _INDENT line+ _DEDENT\n"
            f"{written(random_rules(rng))}_NEWLINE: {rng.choice(NEWLINES)}\n"
            "%declare _INDENT _DEDENT\n" + rng.choice(["", '%ignore " "'])
        )
        grammar = read(source, indent=True, lexer=rng.choice(["words", "exact", "greedy"]))
        walked += grammar is not None and check(grammar, rng, "ab \n")
    assert walked > GRAMMARS / 4


def test_composed_grammars_lead_to_no_dead_end():
    rng, walked = random.Random(2), 0
    others = [ts.Regex("[ab]*;"), ts.Text(until=";", max_tokens=2), ts.Text(max_tokens=1), "a", " "]
    for _ in range(GRAMMARS):
        source = written(random_rules(rng)) + rng.choice(["", '%ignore " "'])
        grammar = read(source, start="r0", lexer=rng.choice(["words", "greedy"]))
        if grammar is None:
            continue
        other = rng.choice(others)
        print(other)
        whole = rng.choice([grammar + other, other + grammar, grammar + grammar])
        walked += check(whole, rng, LETTERS if other not in others[1:3] else "")
    assert walked > GRAMMARS / 3
