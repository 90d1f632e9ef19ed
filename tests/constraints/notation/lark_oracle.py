"""The `lark` package as an oracle, and random grammars to put to it."""

from itertools import product

import lark


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    except RuntimeError as error:
        # Lark has recognised the text, and then fails to choose among its parses.
        if "multiple start symbol items" not in str(error):
            raise
    return True


def earley(grammar, **options):
    return lark.Lark(grammar, lexer="dynamic_complete", ambiguity="forest", **options)


def all_texts(alphabet, longest):
    for length in range(longest + 1):
        yield from map("".join, product(alphabet, repeat=length))


def disagreements(constraint, parser, texts):
    """The texts on which the two differ. The sample must hold texts of both kinds."""
    verdicts = {text: parses(parser, text) for text in texts}
    assert len(set(verdicts.values())) == 2
    return [text for text, verdict in verdicts.items() if constraint.matches(text) != verdict]


def random_body(rng, atoms, repeats, depth=2):
    """Alternatives of sequences, in the syntax that Lark and GBNF share."""

    def item():
        is_group = depth and rng.random() < 0.2
        atom = f"({random_body(rng, atoms, repeats, depth - 1)})" if is_group else rng.choice(atoms)
        return atom + (rng.choice(repeats) if rng.random() < 0.25 else "")

    def sequence():
        return " ".join(item() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 2, 3])))

    return " | ".join(sequence() for _ in range(rng.randint(1, 3)))
