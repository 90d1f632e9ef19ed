"""What the branches of a program share, and what each has for itself."""

import multiprocessing
from functools import partial

import pytest

import tokensieve as ts

MODEL = ts.TableModel(["a", "b"], lambda text: [0.5, 0.3, 0.2])
LETTER = ts.Choice(["a", "b"])


class Table:
    def __init__(self):
        self.rows = []

    def add(self, row):
        self.rows.append(row)

    __call__ = add

    @ts.program
    async def fill(self, p, prefix):
        await p.call(self.add, prefix + await p.gen(where=LETTER))


@pytest.mark.parametrize("tool", [lambda t: t.add, lambda t: partial(t.add), lambda t: t])
@pytest.mark.parametrize(
    ("decoder", "rows"), [(ts.beam(2), ["a", "b"]), (ts.argmax(backtrack=1), ["a"])]
)
def test_a_tool_given_as_an_argument_acts_on_its_owner(tool, decoder, rows):
    @ts.program
    async def store(p, direct, tools):
        letter = await p.gen(where=LETTER)
        await p.call(direct, letter)
        await p.call(tools.pop("add"), letter)

    first, second = Table(), Table()
    store(tool(first), {"add": tool(second)}).run(MODEL, decoder)
    assert sorted(first.rows) == sorted(second.rows) == rows


def test_what_cannot_be_copied_is_shared():
    @ts.program
    async def hold(p, lock):
        await p.gen(where=LETTER)
        return lock

    lock = multiprocessing.Lock()
    assert hold(lock).run(MODEL, ts.beam(2)).value is lock


def test_a_tool_may_change_only_a_shared_list():
    @ts.program
    async def note(p, make):
        items = make()
        await p.call(items.append, 1)
        await p.gen(where=LETTER)
        return items

    with pytest.raises(ts.ReplayError, match="append changed a list"):
        note(list).run(MODEL, ts.beam(2))
    assert note(list).run(MODEL).value == [1]
    shared = []
    best = note(lambda: shared).run(MODEL, ts.beam(2))
    assert best.value == best.alternatives[0].value == [1]


def test_a_method_is_a_program():
    @ts.program
    async def outer(p):
        await table.fill(p, "y")

    table = Table()
    table.fill("x").run(MODEL, ts.beam(2))
    outer().run(MODEL)
    assert sorted(table.rows) == ["xa", "xb", "ya"]
