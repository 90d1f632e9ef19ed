"""One structural tag in tokensieve and in XGrammar, over one small vocabulary."""

import json

import numpy as np
import xgrammar

import tokensieve as ts

from .walking import admits, vocabulary

_MARKERS = {"begin", "end", "value", "separator", "triggers", "token", "trigger_tokens"}
_MARKERS |= {"excludes", "exclude_tokens"}
CLOSING = {"</parameter>", "</arg_value>", "</｜DSML｜parameter>", "</｜DSML｜ parameter>", '<|"|>'}
CLOSING |= {"</cofl:value>", "<|close|>argument<|sep|>", "]<]minimax[>[</"}
"""What ends a string in some style. A walk would seldom spell one by chance."""
_CLOSERS = {'"', "]", "}", ",", "<", "/", ">"}


def markers(node, is_marker=False):
    """The strings that a tag spells, outside its schemas."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from () if key == "json_schema" else markers(value, key in _MARKERS)
    elif isinstance(node, list):
        for item in node:
            yield from markers(item, is_marker)
    elif is_marker and isinstance(node, str) and node:
        yield node


class Ours:
    def __init__(self, tag, pieces, **options):
        self.index = ts.compile(ts.StructuralTag(tag, **options), vocabulary(pieces))

    def takes(self, tokens):
        return admits(self.index, tokens)

    def start(self):
        matcher = self.index.matcher()
        return lambda: matcher.allowed_tokens().tolist(), matcher.advance


class Theirs:
    def __init__(self, tag, pieces):
        self.end = len(pieces)
        info = xgrammar.TokenizerInfo([*pieces, "<end>"], stop_token_ids=[self.end])
        compiler = xgrammar.GrammarCompiler(info, max_threads=1, cache_enabled=False)
        self.grammar = compiler.compile_structural_tag(json.dumps(tag))

    def takes(self, tokens):
        # The end token would count as a member of a negated set.
        matcher = xgrammar.GrammarMatcher(self.grammar)
        return all(map(matcher.accept_token, tokens)) and matcher.is_completed()

    def start(self):
        matcher = xgrammar.GrammarMatcher(self.grammar)
        mask = xgrammar.allocate_token_bitmask(1, self.end + 1)

        def allowed():
            matcher.fill_next_token_bitmask(mask)
            bits = np.unpackbits(mask.numpy().view(np.uint8), bitorder="little")
            return np.flatnonzero(bits[: self.end + 1]).tolist()

        return allowed, matcher.accept_token


def walk(engine, pieces, rng, most=300):
    """The tokens of a text that the masks of `engine` lead to, unless they lead to none soon."""
    (allowed, advance), tokens, end = engine.start(), [], len(pieces)
    while len(tokens) < most and (options := allowed()):
        if options[-1] == end and (len(options) == 1 or rng.random() < 0.15):
            return tokens
        options = [token for token in options if token != end]
        hasty = [token for token in options if pieces[token][1:] or pieces[token] in _CLOSERS]
        tokens.append(rng.choice(hasty if hasty and rng.random() < 0.5 else options))
        if not advance(tokens[-1]):
            break
    return None


def mutant(tokens, size, rng):
    """`tokens` with one dropped, added or replaced."""
    at = rng.randrange(len(tokens) + 1)
    added, dropped = rng.choice([(0, 1), (1, 0), (1, 1)])
    return [*tokens[:at], *[rng.randrange(size)] * added, *tokens[at + dropped :]]


def compare(narrow, wide, theirs, pieces, rng, count):
    """Each text that is tried, and its fault, if it has one.

    What `narrow` takes `theirs` must, and what that takes `wide` must. The two are ours, and differ
    at most in the white space that they allow.
    """
    for engine in (narrow, theirs) * count:
        if (tokens := walk(engine, pieces, rng)) is None:
            continue
        for each in (tokens, mutant(tokens, len(pieces), rng), mutant(tokens, len(pieces), rng)):
            if theirs.takes(each):
                fault = None if wide.takes(each) else "only XGrammar takes it"
            else:
                fault = "only we take it" if narrow.takes(each) else None
            yield [pieces[token] for token in each], fault
