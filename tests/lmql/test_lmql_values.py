"""What the values and the names in a query stand for."""

import enum
from typing import Literal

import pytest
from support.programs import noisy, talker

import tokensieve as ts
from tokensieve import lmql

ZEROS = ts.TableModel(["0", "1"], lambda text: [0.9, 0.05, 0.05])
context = "a document"
WORDS = ["a", "list"]


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


@pytest.mark.parametrize(
    "clause",
    ["INT(X) and X != 0", "0 != X and INT(X)", "X not in [0.0] and type(X) is int"],
)
def test_no_spelling_of_an_excluded_integer_is_allowed(clause):
    result = lmql.run(f'"[X]" where {clause} and len(X) < 3', model=ZEROS)
    assert (result.text, result.variables) == ("01", {"X": 1})


@pytest.mark.parametrize(
    ("kind", "pieces", "value"),
    [
        (float, [*"01.e-"], 1),
        (float, [*"01.e-"], 0),
        (float, [*"01.e-"], 0.1),
        (bool, ["true", "True", "f", "alse", " "], True),
        (Literal["a", "b"], [*"ab "], "a"),
        (Colour, ["red", "b", "lue", " "], Colour.RED),
        (list[int], [*"[]1 "], [1]),
    ],
)
def test_typed_holes_are_compared_by_value(kind, pieces, value):
    def values(condition):
        source = f'"[X: kind]" where {condition} and len(TOKENS(X)) < 5'
        best = lmql.run(source, model=noisy(pieces), decoder=ts.beam(999), kind=kind, v=value)
        return {each.text: each.variables["X"] for each in (best, *best.alternatives)}

    every = values("len(TOKENS(X)) > 0")
    assert values("X != v") == {text: each for text, each in every.items() if each != value}
    assert all(each == value for each in values("X == v").values())


@pytest.mark.parametrize(
    "line", ["import random\nrandom.seed", "from random import seed", "f = lambda seed: seed"]
)
def test_seed_is_a_setting_unless_it_is_a_variable(line):
    model, hole = noisy([*"abcdef"]), '"[X]" where len(X) == 12'
    expected = lmql.run(hole, model=model, decoder="sample", seed=1).text
    assert lmql.run(f"{line}\n{hole}", model=model, decoder="sample", seed=1).text == expected
    assert lmql.run('"{seed}"', model=model, seed=1).text == "1"


def test_globals_do_not_hide_what_a_query_uses_of_lmql():
    @lmql.query(model=ZEROS)
    def own():
        """lmql
        "1[X]" where len(X) == 1
        return context.prompt, WORDS(X)
        """

    @lmql.query(model=ZEROS)
    def outer():
        """lmql
        return context, WORDS
        """

    assert own() == ("10", ["0"])
    assert outer() == (context, WORDS)


@pytest.mark.parametrize(
    "line",
    ["from random import sample", "from random import (choice, sample)", "sample = divmod"],
)
def test_a_function_with_the_name_of_a_decoder(line):
    call = "sample(1, 1)" if "=" in line else "sample([1], 1)"
    model, hole = talker([*"ab"], "ab"), '"[X]" where len(X) == 2'
    assert lmql.run(f"{line}\n{call}\n{hole}", model=model).text == "ab"
    result = lmql.run(f"{line}\n{call}\nsample(n=3)\n    {hole}", model=model)
    assert len(result.alternatives) == 2
