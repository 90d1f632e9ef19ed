"""Functions, as people write them, are tools."""

from __future__ import annotations

import asyncio
import functools
import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Protocol

import pytest
from typing_extensions import NotRequired, TypedDict, Unpack

import tokensieve as ts

if TYPE_CHECKING:
    from collections.abc import Sequence
    from logging import Logger


def call(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


class Clock(Protocol):
    def now(self) -> int: ...


def unread_result(n: int) -> Sequence[int]:
    return n


def unread_rest(n: int, *rest: Logger, **more: Logger):
    return n


def without_json(n: int, db: sqlite3.Connection | None = None, key: Callable[[], int] = int):
    return n


def unread_option(n: int, log: Logger | None = None):
    return n


def with_protocol(n: int, clock: Clock | None = None):
    return n


def needs_db(db: sqlite3.Connection, n: int):
    return n


def needs_log(n: int, log: Logger):
    return n


def passing_on(function):
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def by_position(function):
    return functools.wraps(function)(lambda *args: function(*args))


class Options(TypedDict):
    n: int
    scale: NotRequired[int]


def unpacking(**options: Unpack[Options]):
    return options["n"] * options.get("scale", 1)


def plain(n: int, scale: int = 1):
    return n * scale


class Service:
    def __call__(self, n: int):
        return n

    def method(self, n: int):
        return n

    @classmethod
    def shared(cls, n: int):
        return n


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("unread_result", unread_result),
        ("unread_result", functools.cache(unread_result)),
        ("unread_result", functools.wraps(unread_result)(passing_on(unread_result))),
        ("plain", by_position(plain)),
        ("plain", functools.singledispatch(plain)),
        ("unpacking", unpacking),
        ("unread_rest", unread_rest),
        ("without_json", without_json),
        ("unread_option", unread_option),
        ("with_protocol", with_protocol),
        ("needs_db", functools.partial(needs_db, None)),
        ("needs_log", functools.partial(needs_log, log=None)),
        ("Service", Service()),
        ("method", Service().method),
        ("shared", Service.shared),
    ],
)
def test_a_function_is_called_with_what_a_model_can_write(name, function):
    tools = ts.Tools([function])
    assert tools.parse(call(name, n=3))[0].run() == 3
    assert not tools.matches(call(name, n="3"))
    assert not any(tools.matches(call(name, n=3, **{key: 1})) for key in ("db", "log", "clock"))


def test_an_option_that_cannot_be_read_is_reported():
    [warning] = ts.Tools([unread_option]).warnings
    assert "`log`" in warning


@pytest.mark.parametrize(
    ("function", "fix"),
    [
        (needs_db, "functools.partial"),
        (needs_log, "at run time"),
        (Service.method, "bound method"),
        (passing_on(unread_result), "functools.wraps"),
    ],
)
def test_a_refusal_says_what_to_do(function, fix):
    with pytest.raises(ts.ConstraintError, match=fix):
        ts.Tools([function])


def test_a_local_type_and_a_coroutine():
    @dataclass
    class Point:
        x: int

    async def move(to: Point):
        return to

    [found] = ts.Tools([move]).parse(call("move", to={"x": 1}))
    assert asyncio.run(found.run()) == Point(1)


@dataclass
class Payment:
    amount: Decimal


def pay(amount: Decimal):
    return Payment(amount)


@pytest.mark.parametrize("tool", [pay, Payment])
@pytest.mark.parametrize(
    ("form", "template"),
    [
        ("mistral", '[TOOL_CALLS]%s[ARGS]{"amount": %s}'),
        (
            "qwen_xml",
            "<tool_call><function=%s><parameter=amount>%s</parameter></function></tool_call>",
        ),
    ],
)
def test_a_decimal_argument_keeps_every_digit(tool, form, template):
    amount = Decimal("12345678901234567.89")
    [found] = ts.Tools([tool], form).parse(template % (tool.__name__, amount))
    assert found.arguments == {"amount": amount}
    assert found.run() == Payment(amount)
