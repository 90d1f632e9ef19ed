"""What the branches of a program share, and what each has for itself."""

import asyncio
import collections
import dataclasses
import hashlib
import io
import multiprocessing
import pathlib
import random
import sqlite3
import threading
from functools import cache, cached_property, partial

import numpy as np
import pydantic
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


def test_a_tool_may_not_change_the_copy_of_an_argument():
    @ts.program
    async def store(p, rows):
        await p.call(rows["all"].append, await p.gen(where=LETTER))

    store(rows := {"all": []}).run(MODEL)
    assert rows == {"all": ["a"]}
    with pytest.raises(ts.ReplayError, match="copy of an argument"):
        store(rows).run(MODEL, ts.beam(2))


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


@dataclasses.dataclass(slots=True)
class Slotted:
    count: int = 0


class Record(pydantic.BaseModel):
    count: int = 0


def counter():
    count = 0

    def more():
        nonlocal count
        count += 1

    return more


def bump(each):
    each.count += 1


def inserting():
    db = sqlite3.connect(":memory:", factory=Closing)
    db.execute("CREATE TABLE t (a)")
    return partial(db.execute, "INSERT INTO t VALUES (1)")


def querying(statement, db):
    return db.execute(statement).fetchall()


class Closing(sqlite3.Connection):
    __del__ = sqlite3.Connection.close


CHANGES = {
    "method": lambda: partial(Table().add, 1),
    "closure": lambda: (lambda table: lambda: table.add(1))(Table()),
    "nonlocal": counter,
    "slot": lambda: partial(bump, Slotted()),
    "pydantic": lambda: partial(bump, Record()),
    "deep": lambda: partial(lambda d: d["a"][0][0][0][0][0].append(1), {"a": [[[[[[]]]]]]}),
    "same size": lambda: partial(lambda s: s.symmetric_difference_update({1, 2}), {1}),
    "deque": lambda: partial(collections.deque([1], 1).append, 2),
    "order": lambda: partial(collections.OrderedDict(a=1, b=2).move_to_end, "a"),
    "array": lambda: partial(np.zeros(3).fill, 1),
    "bytes": lambda: partial(bytearray().append, 1),
    "buffer": lambda: partial(io.StringIO().write, "a"),
    "random": lambda: random.Random(0).random,
    "numpy random": lambda: np.random.default_rng(0).random,
    "iterator": lambda: partial(next, iter(range(9))),
    "generator": lambda: partial(next, (n for n in range(9))),
    "database": inserting,
    "table": lambda: partial(
        querying, "CREATE TABLE u (a)", sqlite3.connect(":memory:", factory=Closing)
    ),
    "digest": lambda: partial(hashlib.sha256().update, b"a"),
}


@ts.program
async def using(p, make):
    await p.call(make())
    return await p.gen(where=LETTER)


@pytest.mark.parametrize("make", CHANGES.values(), ids=CHANGES)
def test_no_branch_misses_what_a_tool_changed(make):
    with pytest.raises(ts.ReplayError, match="of which each branch has its own"):
        using(make).run(MODEL, ts.beam(2))
    assert using(make).run(MODEL).value == "a"
    shared = make()
    assert len(using(lambda: partial(shared)).run(MODEL, ts.beam(2)).alternatives) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: partial(querying, "SELECT 1", sqlite3.connect(":memory:", factory=Closing)),
        lambda: partial(cache(lambda n: [n]), 1),
    ],
    ids=["query", "cached function"],
)
def test_filling_a_cache_of_the_standard_library_is_no_change(make):
    assert len(using(make).run(MODEL, ts.beam(2)).alternatives) == 1


class Lazy:
    def __init__(self, table):
        self.table, self.lock, self.path = table, threading.Lock(), pathlib.Path("a") / "b"
        self.values = [np.ones(2), Record(), Slotted(), random.Random(0), float("nan"), LETTER]

    @cached_property
    def size(self):
        return len(self.values)

    def read(self):
        with self.lock:
            self.table.rows = [*self.table.rows, str(self.path)]
            return self.size, self.values[0].sum(), self.values[1].model_dump(), vars(self).keys()


def test_a_tool_may_read_a_branchs_objects_and_change_shared_ones_through_them():
    table = Table()
    assert len(using(lambda: Lazy(table).read).run(MODEL, ts.beam(2)).alternatives) == 1
    assert len(table.rows) == 1


def test_checks_and_tools_stay_on_the_callers_thread_in_a_notebook():
    calls = []

    def note(*given):
        calls.append((threading.current_thread(), given))
        return True

    @ts.program
    async def noting(p):
        await p.call(note, await p.gen(where=ts.Regex("[ab]{2}") & ts.check(note)))

    async def cell():
        return noting().run(MODEL, ts.sample(20), seed=0)

    asyncio.run(cell())
    assert {thread for thread, _ in calls} == {threading.current_thread()}
    assert len(calls) == len(set(calls)) > 4


def test_a_condition_is_asked_afresh_in_each_hole():
    seen = []
    is_new = LETTER & ts.check(lambda text, done: False if text in seen else done or None)

    @ts.program
    async def distinct(p):
        for _ in range(2):
            seen.append(await p.gen(where=is_new))

    assert distinct().run(MODEL).text == "ab"
