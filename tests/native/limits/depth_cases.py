"""Deep constraints, each with a deep text. Run as a script, it follows them on a small stack.

An overflow ends the process, so the test that runs this reads how far it got.
"""

import sys
import threading

import tokensieve as ts

VOCAB = ts.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<end>"], eos_token_ids=[256])


def nest(head, core, tail):
    return lambda n: head * n + core + tail * n


def chain(link, last):
    """A flat schema whose definitions each refer to the next."""

    def schema(n):
        links = (
            f'"d{i}":' + link.replace("NEXT", f'{{"$ref":"#/$defs/d{i + 1}"}}') for i in range(n)
        )
        return f'{{"$ref":"#/$defs/d0","$defs":{{{",".join(links)},"d{n}":{last}}}}}'

    return schema


def rules(rule, first, last):
    return lambda n: "\n".join([first, *(rule.format(i, i + 1) for i in range(n)), last.format(n)])


def always(text):
    return lambda _: text


def composed(n):
    constraint = ts.Regex("x")
    for _ in range(min(n, 99)):
        constraint = ("(" + constraint + ")") | "y"
    return constraint


def complemented(n):
    constraint = ts.Regex("x")
    for _ in range(min(n, 200) // 2):
        constraint = ~~constraint
    return constraint


INTEGER = '{"type":"integer"}'
OBJECT = '{"type":"object","required":["a"],"properties":{"a":'
OBJECTS, ARRAYS = nest('{"a":', "1", "}"), nest("[", "1", "]")
J, R, L, G = ts.JsonSchema, ts.Regex, ts.Lark, ts.Gbnf

# The depth of these counts against the limit on nesting.
NESTED = {
    "objects": (J, nest(OBJECT, INTEGER, "}}"), OBJECTS),
    "arrays": (J, nest('{"type":"array","minItems":1,"items":', INTEGER, "}"), ARRAYS),
    "unique items": (J, nest('{"type":"array","uniqueItems":true,"items":', INTEGER, "}"), ARRAYS),
    "allOf": (J, nest('{"minimum":0,"allOf":[', INTEGER, "]}"), always("1")),
    "anyOf": (J, nest('{"anyOf":[{"type":"null"},', INTEGER, "]}"), always("1")),
    "oneOf": (J, nest('{"oneOf":[false,', INTEGER, "]}"), always("1")),
    "not": (J, lambda n: nest('{"not":{"not":', INTEGER, "}}")(n // 2), always("1")),
    "if": (J, nest('{"if":{"minimum":0},"then":', INTEGER, "}"), always("1")),
    "constant array": (J, lambda n: '{"const":' + ARRAYS(n) + "}", ARRAYS),
    "constant object": (J, lambda n: '{"enum":[' + OBJECTS(n) + "]}", OBJECTS),
    "schema pattern": (
        J,
        lambda n: '{"pattern":"' + nest("(b|", "a", ")+")(n) + '"}',
        always('"a"'),
    ),
    "groups": (R, nest("(a", "x", "b)?"), nest("a", "x", "b")),
    "alternatives": (R, nest("(b|a", "x", ")"), nest("a", "x", "")),
    "look-ahead": (R, lambda n: nest("(?=", "a", ")")(n) + "a", always("a")),
    "look-behind": (R, lambda n: "a" + nest("(?<=", "a", ")")(n), always("a")),
    "lark brackets": (L, lambda n: "start: " + nest('["a" ', '"x"', "]")(n), nest("a", "x", "")),
    "lark terminal": (
        L,
        lambda n: "start: A\nA: " + nest('("a" ', '"x"', ")")(n),
        nest("a", "x", ""),
    ),
    "gbnf brackets": (G, lambda n: "root ::= " + nest('("a" ', '"x"', ")?")(n), nest("a", "x", "")),
}
# These are limited by memory alone.
FLAT = {
    "references": (J, chain("NEXT", INTEGER), always("1")),
    "references in objects": (J, chain(OBJECT + "NEXT}}", INTEGER), OBJECTS),
    "references in allOf": (J, chain('{"minimum":0,"allOf":[NEXT]}', INTEGER), always("1")),
    "references in anyOf": (J, chain('{"anyOf":[{"type":"null"},NEXT]}', INTEGER), always("1")),
    "any value": (J, always("true"), nest('{"a":[', "1", "]}")),
    "unique values": (J, always('{"uniqueItems":true}'), lambda n: f"[{ARRAYS(n)},{OBJECTS(n)}]"),
    "a long pattern": (R, nest("a[bc]", "", ""), nest("ab", "", "")),
    "lark rules": (L, rules('r{}: "a" r{} "b"', "start: r0", 'r{}: "x"'), nest("a", "x", "b")),
    "lark left rules": (L, rules('r{}: r{} "b"', "start: r0", 'r{}: "x"'), nest("", "x", "b")),
    "gbnf rules": (
        G,
        rules('r{} ::= "a" r{} "b"', "root ::= r0", 'r{} ::= "x"'),
        nest("a", "x", "b"),
    ),
    "parentheses": (L, always('start: "(" start ")" | "x"'), nest("(", "x", ")")),
    "composed": (composed, int, lambda n: nest("(", "x", ")")(min(n, 99))),
    "complemented": (complemented, int, always("x")),
}


def follow(kind, source, text):
    """Checks masks at the start, at the deepest point and at the end, with and without a budget."""
    constraint = kind(source)
    assert constraint.matches(text)
    index, data = ts.compile(constraint, VOCAB), text.encode()
    middle = len(data) // 2
    for max_tokens in (None, 2 * len(data) + 64):
        matcher = index.matcher(max_tokens)
        for piece in filter(None, (data[:middle], data[middle:])):
            assert piece[0] in matcher.allowed_tokens()
            assert piece.startswith(matcher.forced_bytes()[: len(piece)])
            assert matcher.advance_text(piece)
        assert 256 in matcher.allowed_tokens()


def follow_all(nested, flat, names):
    for cases, depth in ((NESTED, nested), (FLAT, flat)):
        for name, (kind, source, text) in cases.items():
            if not names or name in names:
                print(name, flush=True)
                follow(kind, source(depth), text(depth))
    print("all followed")


if __name__ == "__main__":
    threading.stack_size(256 * 1024)
    threading.Thread(target=follow_all, args=(*map(int, sys.argv[1:3]), sys.argv[3:])).start()
