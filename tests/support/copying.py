"""A model that copies given texts, for the tests of `revise`."""

import tokensieve as ts

ASCII = ["\n", "€", "ä", *map(chr, range(32, 127))]
MERGED = [*ASCII, ' "', '",', '":', '"}', '{"', "20", "03"]


def copier(*texts, tokens=ASCII):
    """Goes on with the first of `texts` that it is within, after a prompt that ends with `>`.

    Anywhere else it likes digits and closing marks a little, and ends if it may.
    """

    def table(so_far):
        written = so_far.rpartition(">")[2]
        rest = next((text[len(written) :] for text in texts if text.startswith(written)), "")
        weak = [2e-5 if token in '1}",' else 1e-5 for token in tokens]
        weights = [
            10.0 ** len(t) * rest.startswith(t) + w for t, w in zip(tokens, weak, strict=True)
        ]
        return [*weights, 1e-5 if rest else 1.0]

    return ts.TableModel(tokens, table)


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}
