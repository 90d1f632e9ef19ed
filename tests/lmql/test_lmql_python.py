"""The Python in a query, against the same source run as a script."""

import pickle
import runpy
import sys

import pytest

import tokensieve as ts
from tokensieve import lmql

MODEL = ts.TableModel(
    ['{"inner":', '{"mood":', '"good"', '"bad"', "}"], lambda _: [1, 1, 2, 1, 1, 1]
)
IMPORTS = """
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple
from typing_extensions import TypedDict
from pydantic import BaseModel
import enum
"""
MOODS = ['Mood = Literal["good", "bad"]', 'class Mood(enum.Enum):\n A = "good"\n B = "bad"']
HEADS = ["@dataclass\nclass {}:", "class {}(BaseModel):", "class {}(TypedDict):"]


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("mood", MOODS)
@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
@pytest.mark.parametrize("form", ["{}\n{}", "{}\nbeam(n=2)\n{}", "beam(n=2)\n{}\n{}"])
def test_a_class_is_the_type_of_a_hole(head, mood, future, form):
    classes = f'{head.format("Outer")}\n inner: "Inner"\n{head.format("Inner")}\n mood: Mood'
    body = '"[X]" where type(X) is Outer\nreturn X, Outer, Inner, Mood'
    result = lmql.run(form.format(f"{future}{IMPORTS}{mood}\n{classes}", body), model=MODEL)
    value, outer, inner, kind = result.value
    expected = kind("good") if isinstance(kind, type) else "good"
    assert value == outer(inner=inner(mood=expected))


@pytest.mark.parametrize(
    "source",
    [
        "import dataclasses as d\n@d.dataclass\nclass A:\n x: int = 1\nout = repr(A()), "
        "d.fields(A)[0].type",
        IMPORTS + "@dataclass\nclass A:\n 'D'\n x: 'ClassVar[int]' = 1\nout = repr(A()), A.__doc__",
        IMPORTS + "@dataclass\nclass A:\n where: str\n scoring: int\nout = repr(A('a', 1))",
        "class From:\n class To: pass\nout = From().To.__qualname__",
        "import typing\nclass A:\n b: 'B'\nclass B: pass\n"
        "out = typing.get_type_hints(A) == {'b': B}",
        "import json\njson = json.dumps([1])\nout = json",
        "try:\n from math import *\nexcept ImportError:\n pass\nout = floor(pi)",
        "n: int = 0\ndef more():\n global n\n n += 1\nmore()\nout = n",
        "import sys\nsys.path.insert(0, FOLDER)\nimport beside_query\nout = beside_query.x",
    ],
)
def test_statements_mean_what_they_do_in_a_script(source, tmp_path, monkeypatch):
    (tmp_path / "beside_query.py").write_text("x = 3")
    (script := tmp_path / "script.py").write_text(source)
    monkeypatch.setattr(sys, "path", list(sys.path))
    value = lmql.run(f"{source}\nreturn out", model=MODEL, FOLDER=str(tmp_path)).value
    assert value == runpy.run_path(str(script), {"FOLDER": str(tmp_path)})["out"]
    sys.modules.pop("beside_query", None)


def test_a_docstring_query_has_classes_that_pickle():
    @lmql.query(model=MODEL)
    def review():
        """lmql
        import dataclasses, typing

        @dataclasses.dataclass
        class Review:
            mood: "typing.Literal['good']"

        "[X: Review]"
        return X
        """

    value = review()
    assert (repr(value), pickle.loads(pickle.dumps(value))) == ("Review(mood='good')", value)


def test_the_from_clause_sees_an_import():
    source = (
        'import tokensieve as t\n"[X]" where X == "a"\nfrom t.TableModel("a", lambda _: [1, 1])'
    )
    assert lmql.run(source).text == "a"


@pytest.mark.parametrize(
    "lines",
    [
        "n = 0\nasync def more():\n global n\n n += 1\nawait more()",
        "seen = []\n@lmql.tool\ndef note(): seen.append(1)\nnote()",
        "class A:\n n = 0\n async def more(self): A.n += 1\nawait A().more()",
    ],
)
def test_a_tools_change_to_a_querys_variable_is_not_lost(lines):
    with pytest.raises(ts.ReplayError, match="changed a"):
        lmql.run(f'{lines}\n"[X]" where len(X) < 7', model=MODEL, decoder=ts.beam(3))
