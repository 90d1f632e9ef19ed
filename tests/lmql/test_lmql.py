"""Queries in LMQL, against the Python programs that they stand for."""

import asyncio
import json
import re
from dataclasses import dataclass

import pytest
from support.programs import noisy, talker

import tokensieve as ts
from tokensieve import lmql
from tokensieve._cli import main
from tokensieve.where import chars, contains, sentences, starts_with, tokens, words

TOKENS = [*'abc .\n12-:x{}"', "ab", " a", "b.", ". ", "12"]
MODELS = [noisy(TOKENS, salt) for salt in range(6)]
UNSIGNED = ts.Regex(" ?[0-9]+")
CASES = {}


@dataclass
class Box:
    x: int


def case(source, decoder=None, **variables):
    def register(fn):
        CASES[fn.__name__] = source, ts.program(fn), decoder, variables

    return register


def hole(name, source, text="x", after="", **options):
    """A case with one hole, X."""

    async def single(p):
        p += text
        await p.gen(name="X", **options)
        p += after

    single.__name__ = name
    case(source)(single)


hole("unconstrained", '"x[X]"')
hole("member", '"x[X]" where X in ["a", "ab", "c"]', where=ts.Choice(["a", "ab", "c"]))
hole("equal", '"x[X]" where X == "b.a"', where=ts.Choice(["b.a"]))
hole("not_member", '"x[X]" where X not in {"", "a"}', where=~ts.Choice(["", "a"]))
hole("regex", '"x[X]" where REGEX(X, r"[a-c]{2}\\d")', where=ts.Regex(r"[a-c]{2}\d"))
hole("regex_type", "\"x[X: r'[a-c]{2}']\"", where=ts.Regex("[a-c]{2}"))
hole("contains", '"x[X]" where "c" in X and not "a" in X', where=contains("c") & ~contains("a"))
hole(
    "starts", '"x[X]" where STARTS_WITH(X, ["c", "12"])', where=starts_with("c") | starts_with("12")
)
hole("chars", '"x[X]" where 2 < len(X) <= 5', where=chars(3, 5))
hole("negated_length", '"x[X]" where not (len(X) > 3 or 2 > len(X))', where=chars(2, 3))
hole("words", '"x[X]" where len(WORDS(X)) == 2', where=words(2, 2))
hole("sentences", '"x[X]" where len(SENTENCES(X)) < 2', where=sentences(max=1))
hole("tokens", '"x[X]" where len(TOKENS(X)) < 4 and len(TOKENS(X)) > 1', where=tokens(2, 3))
hole("either", '"x[X]" where INT(X) or X == "c"', where=UNSIGNED | "c")
hole("stops_at", '"x[X]" where STOPS_AT(X, ".") or STOPS_AT(X, "\\n")', stop_at=[".", "\n"])
hole(
    "stops_before",
    '"x[X]:" where STOPS_BEFORE(X, "b") and len(X) > 2',
    after=":",
    where=chars(3),
    stop_before="b",
)
hole("escapes", '"[[a]] {{b}} ] }[X]" where len(X) < 3', text="[a] {b} ] }", where=chars(max=2))
hole("one_line", 'argmax "x[X]" from "unused" where len(X) < 3', where=chars(max=2))
hole(
    "upper_case",
    'ARGMAX\n  "x[X]"\nFROM\n  "unused"\nWHERE\n      len(X) < 4 and\n    len(X) > 1 # why',
    where=chars(2, 3),
)
hole(
    "long_string",
    'argmax\n  """a\n    b\n  [X]""" where len(X) < 3',
    "a\n  b\n",
    where=chars(max=2),
)
hole(
    "predicate",
    '"x[X]" where len(X) % 3 == 2',
    where=ts.check(lambda text, done: len(text) % 3 == 2 if done else None),
)
hole(
    "custom_operator",
    """
from lmql.ops import LMQLOp, Node
@LMQLOp("NO_REPEATS")
class NoRepeats(Node):
    def forward(self, x, **kwargs):
        return len(set(x)) == len(x)
    def final(self, args, result=None, **kwargs):
        return "var" if result else "fin"
argmax
    "x[X]"
where NoRepeats(X) and len(X) > 3
""",
    where=chars(4) & ts.check(lambda t, done: (done or None) if len(set(t)) == len(t) else False),
)


@case('"x[A:int]-[B]" where INT(B) and B > 1\nreturn A + B')
async def integers(p):
    p += "x"
    a = int(await p.gen(where=UNSIGNED))
    p += "-"
    is_big = ts.check(lambda text, done: int(text) > 1 if done else None)
    return a + int(await p.gen(where=UNSIGNED & is_big))


@case('"x[B]" where type(B) is Box\nreturn B', ts.argmax(), Box=ts.JsonSchema(Box, max_digits=2))
async def typed(p, Box):
    p += "x"
    return await p.gen(Box, name="B")


@case("\"{name} {n + 1:03d} {'-'.join(xs)}[X]\" where X in xs", name="[Y] {z}", n=1, xs=["a", "b"])
async def interpolation(p, name, n, xs):
    p += "[Y] {z} 002 a-b"
    await p.gen(where=ts.Choice(xs), name="X")


@case('f"{n}[X]" where len(X) == n', n=2)
async def f_string(p, n):
    p += "2"
    await p.gen(where=chars(2, 2), name="X")


@case(
    """
import itertools
argmax
    seen = []
    for i in itertools.count():
        "{i % 2 + 1}:[ITEM]\\n"
        seen.append(ITEM)
        if len(seen) == 3: break
    "[END]"
    return seen
where
    ITEM in ["a", "b", "c"] and ITEM not in seen and len(END) < 2
"""
)
async def global_where_in_a_loop(p):
    seen = []
    for i in range(3):
        p += f"{i % 2 + 1}:"
        seen.append(await p.gen(where=ts.Choice(sorted({*"abc"} - {*seen})), name="ITEM"))
        p += "\n"
    await p.gen(where=chars(max=1), name="END")
    return seen


@case('"[X]" where X in ["a", "b"]\nif X == "a":\n  "-[X]"\nelse:\n  ":[X]" where X == "c"')
async def inline_where_governs_its_string(p):
    is_a = await p.gen(where=ts.Choice(["a", "b"]), name="X") == "a"
    p += "-" if is_a else ":"
    await p.gen(where=None if is_a else ts.Choice(["c"]), name="X")


@case('"[A]-[B]" where A in ["a", "b"] and (A == "a" or B == "c") and len(B) == len(A)')
async def future_holes(p):
    a = await p.gen(where=ts.Choice(["a", "b"]), name="A")
    p += "-"
    await p.gen(where=chars(1, 1) if a == "a" else ts.Choice(["c"]), name="B")


@case('"{:system}a{:user}b"\n"{:assistant}[X]" where len(X) < 3')
async def roles(p):
    with p.role("system"):
        p += "a"
    with p.role("user"):
        p += "b"
    with p.role("assistant"):
        await p.gen(where=chars(max=2), name="X")


@case('"[A]-[B]:[C]" where ESCAPED(A) and A == "a\\nb" and ERASE(B) and len(B) == 2 and len(C) < 3')
async def rewriting(p):
    with p.scratch():
        await p.gen(where=ts.Choice(["a\nb"]), name="A")
    p += "a\\nb-"
    with p.scratch():
        await p.gen(where=chars(2, 2), name="B")
    p += ":"
    await p.gen(where=chars(max=2), name="C")


@case(
    """
def twice(value): return value * 2
def wrapped(mark): return lambda value, text, context: (len(value), mark + text)
@lmql.decorators.pre
def known(variable, context): return "c" if variable.name == "A" else variable
seen = []
@lmql.decorators.streaming
def watch(value, context): seen.append(value)
"[@known A][@known @wrapped(':') @twice @watch B]" where len(B) == 2
return A, B, context.prompt[2:4] in seen
"""
)
async def decorators(p):
    p += "c"
    with p.scratch():
        text = await p.gen(where=chars(2, 2))
    p += ":" + text * 2
    return "c", 4, True


@case(
    '''
@lmql.query
def reasoned(mark):
    """lmql
    "{mark}[WHY]\\n[IT]" where len(WHY) == 2 and IT in ["a", "b"]
    return IT.upper()
    """
@lmql.query
def kept():
    """lmql
    "-[IT]" where len(IT) == 1
    """
"x[A: reasoned(':')][B: kept]"
return A, B
'''
)
async def nested_queries(p):
    p += "x"
    with p.scratch():
        p += ":"
        await p.gen(where=chars(2, 2))
        p += "\n"
        a = (await p.gen(where=ts.Choice(["a", "b"]))).upper()
    p += a + "-"
    return a, "-" + await p.gen(where=chars(1, 1))


async def choose(p):
    p += "x"
    why = await p.gen(where=chars(max=2))
    p += ":"
    probs = await p.dist(["a", "bc", "c"], norm="mean")
    best = max(probs, key=probs.get)
    p += best
    return why, best, list(probs.items())


@case(
    'argmax\n "x[WHY]:[X]"\n return WHY, X, P(X)\nfrom "unused" where len(WHY) < 3\n'
    'distribution\n X in ["a", "bc", "c"]'
)
async def distribution(p):
    return await choose(p)


@case(
    '"x[WHY]:[X]" where len(WHY) < 3 \\\n  distribution X in ["a", "bc", "c"]\n'
    'return WHY, X, context.variables["P(X)"]'
)
async def inline_distribution(p):
    return await choose(p)


async def shout(text):
    return text.upper()


@case(
    '"[A]" where len(A) == 2\n"{await shout(A)}[B]" where len(B) < 2\nreturn context.prompt',
    shout=shout,
)
async def awaited_call(p, shout):
    loud = await p.call(shout, await p.gen(where=chars(2, 2), name="A"))
    p += loud
    await p.gen(where=chars(max=1), name="B")
    return p.text


def searching(name, clause, decoder):
    async def search(p):
        p += "x"
        await p.gen(where=chars(1, 2), name="A")
        if name == "sample":
            p += "-"
        else:
            await p.observe("-")
        await p.gen(where=chars(1, 2), name="B")

    search.__name__ = name
    case(f'{clause}\n"x[A]-[B]" where 0 < len(A) < 3 and 0 < len(B) < 3', decoder)(search)


searching("sample", "sample(n=3, temperature=0.7, chunksize=8)", ts.sample(3, 0.7))
searching("beam", "beam(n=3)", ts.beam(3))
searching("beam_sample", "beam_sample(n=2, temperature=1.5)", ts.beam(2, temperature=1.5))
searching("beam_var", "beam_var(n=2)", ts.beam(2, per_hole=True))
searching("var", "var(b=2)", ts.beam(2, per_hole=True))


def outcome(run):
    try:
        best = run()
    except ts.NoValidOutput:
        return None
    return [(r.text, r.messages, r.value, r.logprob) for r in (best, *best.alternatives)], best


@pytest.mark.parametrize("name", CASES)
def test_a_query_equals_its_program(name):
    source, program, decoder, variables = CASES[name]
    finished = 0
    for model in MODELS:
        settings = {"seed": 5, "max_tokens": 60}
        ours = outcome(lambda: lmql.run(source, model=model, **settings, **variables))  # noqa: B023
        plain = outcome(lambda: program(**variables).run(model, decoder, **settings))  # noqa: B023
        assert (ours and ours[0]) == (plain and plain[0])
        if plain:
            finished += 1
            assert plain[1].variables.items() <= ours[1].variables.items()
    assert finished >= 2


def test_tools_and_awaited_calls_run_once_for_each_history():
    calls = []

    @lmql.tool
    def note(*history):
        calls.append(history)
        return len(history)

    async def note_later(*history):
        calls.append(("later", *history))

    source = """
beam(n=20)
    "[A]-{sum(note(a) for a in [A])}"
    await note_later(A)
    "[B]"
    return note(A, B)
where A in ["a", "b"] and B in ["a", "b"]
"""
    result = lmql.run(source, model=MODELS[0], note=note, note_later=note_later)
    assert (result.value, len(result.alternatives)) == (2, 3)
    assert len(calls) == len(set(calls)) == 2 + 2 + 4


def test_an_inline_clause_may_judge_an_earlier_hole():
    source = 'beam(n=9)\n"[A]" where A in ["a", "b"]\n"[B]" where B == "c" and A == wanted'
    for wanted in "ab":
        result = lmql.run(source, model=MODELS[0], wanted=wanted)
        assert (result.text, result.alternatives) == (wanted + "c", [])


def test_a_keyword_is_a_variable_if_the_query_uses_it():
    hole = '"[X]" where len(X) == 1'
    assert len(lmql.run(f"sample(n=n + 1)\n{hole}", model=MODELS[0], n=2).alternatives) == 2
    assert len(lmql.run(f"sample(n=9)\n{hole}", model=MODELS[0], n=2).alternatives) == 1


def test_docstring_queries():
    model, mark = talker(TOKENS, "a:b\n", "c:ab"), ":"

    @lmql.query(model=model)
    def ask(topic, limit=3):
        """lmql
        "{topic}{mark}[X]" where STOPS_BEFORE(X, "\n") and len(X) < limit and not "\"" in X
        return X
        """

    @lmql.query
    async def twice():
        """lmql
        first = await ask("a")
        "c:[Y: ask('', 1)]{first}"
        """

    assert (ask("a"), ask("c"), ask("c", limit=1)) == ("b", "ab", "")
    assert ask("c", n=2, decoder="sample", top_k=1) == ["ab", "ab"]
    assert ask.run("a").variables == {"X": "b"}
    assert asyncio.run(twice(model=model)).prompt == "c:b"
    assert asyncio.run(lmql.arun('"c:[X]"', model=model)).text == "c:ab"
    assert mark == ":"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: re.sub("(?m)^", "   ", text),
        lambda text: text.rstrip(),
    ],
)
def test_queries_as_editors_save_them(save):
    source = CASES["global_where_in_a_loop"][0]
    assert lmql.run(save(source), model=MODELS[0]) == lmql.run(source, model=MODELS[0])


def test_python_keeps_its_own_words():
    source = """
from math import *
where = sample = 2
def check():
    "A docstring, with [no] hole."
    raise ValueError from None
"{floor(where / sample)}[X]" where X == "a"
"""
    assert lmql.run(source, model=MODELS[0]).text == "1a"


@pytest.mark.parametrize(
    ("source", "line", "message"),
    [
        ('"a"\n"[X]" where not STOPS_AT(X, ".")', 2, "cannot be negated"),
        ('argmax\n "[X]"\nwhere\n len(X) < 3 and\n STOPS_AT("a", X)', 5, "where X is a hole"),
        ('"[X]" where len(Y) < 3', 1, "names no hole"),
        ('\n\n"a list [1, 2]"', 3, r"write \[\["),
        ('"""a\nb\n{1 +}"""', 3, "not an expression"),
        ('"[f(X)]"', 1, r"is not \[NAME\]"),
        ('"[sample X]"', 1, r"is not \[NAME\]"),
        ('\nbest_k(k=2)\n "[X]"', 2, "not supported"),
        ('\nsample(no_repeat_ngram_size=2)\n "[X]"', 2, "no_repeat_ngram_size"),
        ('argmax\n "[X]"\nscoring\n 1', 3, "not supported"),
        ('"[X]"\ndistribution Y in ["a"]', 2, "X in options"),
        ('"[X]"\nwhere len(X) <\n', 2, "in the where clause"),
        ('"a"\nfor x in\n', 2, "invalid syntax"),
        ('"a"\nx = (1,\n"b"', 2, "never closed"),
        ('"a"\n"b\n"c"', 2, "not closed|unterminated"),
        ('"a"\nx)', 2, "unmatched"),
        ('"a"\nyield 1', 2, "cannot yield"),
        ('"a"\nbreak', 2, "outside loop"),
        ("\nfrom lmql.lib.actions import calc", 2, "not supported"),
        ('\ndef f():\n  "[X]" where len(X) < 2', 3, "must follow a string of the query"),
        ('\n"[X]" where type(X) is int or X == "a"', 2, "optional"),
        ('\n"[X]" where len(X) < 2 and "abc" in X', 2, "in the hole X"),
        ('\n"[X]" where REGEX(X, "(")', 2, "in the hole X"),
        ("x = " + "-" * 50_000 + "1", 1, "too deeply|too complex"),
        ('"a"\n\0', 2, "NUL"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_have_a_line(source, line, message):
    with pytest.raises(lmql.QueryError, match=f"line {line}: .*({message})"):
        lmql.run(source, model=MODELS[0])


def test_a_hosted_model_must_be_given():
    with pytest.raises(lmql.QueryError, match=r"line 3: .*OpenAIModel"):
        lmql.run('argmax\n "[X]"\nfrom "openai/text-davinci-003"')


def test_the_command(tmp_path, capsys):
    path = tmp_path / "query.lmql"
    head = (
        "import tokensieve as ts\n"
        "table = ts.TableModel(['a', 'b'], lambda _: [2, 1, 0])\n"
        "beam(n=2)\n"
    )
    path.write_text(head + ' "{who}[X]"\nfrom table where len(X) == 1', encoding="utf-16")
    assert main(["run", str(path), "--var", "who=b"]) == 0
    assert capsys.readouterr().out == "ba\n"
    assert main(["run", str(path), "--var", "who=b", "--json"]) == 0
    records = map(json.loads, capsys.readouterr().out.splitlines())
    assert [record["variables"] for record in records] == [{"X": "a"}, {"X": "b"}]

    for body, status, message in [
        (' "{who}"', 2, "query.lmql, line 4: NameError"),
        (' "[1]"', 2, "query.lmql, line 4: '[1]' is not"),
        (' "[X]" where X in []', 1, "no branch"),
    ]:
        path.write_text(f"{head}{body}\nfrom table")
        assert main(["run", str(path)]) == status
        assert message in capsys.readouterr().err
    assert main(["run", str(tmp_path / "none.lmql")]) == 2


ENDLESS = ts.TableModel(["a", "b", "1"], lambda _: [9, 1, 1, 0.01])


@pytest.mark.parametrize("decoder", ["argmax(", "sample(top_k=1, "])
def test_a_hole_that_reaches_its_budget_returns_its_text(decoder):
    result = lmql.run(f'{decoder}max_len=5) "b[X]b[Y]b"', model=ENDLESS)
    assert (result.text, result.finish) == ("baaaabb", "closed_by_budget")
    assert result.variables == {"X": "aaaa", "Y": ""}
    with pytest.warns(RuntimeWarning, match="max_len"):
        assert lmql.query('"[X]"\nreturn X', max_len=3)(model=ENDLESS) == "aa"


@pytest.mark.parametrize("source", ['"[X]b[N: int]"', 'while True:\n    "[X]b"'])
def test_holes_cannot_go_on_without_a_budget(source):
    with pytest.raises(ts.NoValidOutput, match="max_tokens"):
        lmql.run(source, model=ENDLESS, max_len=5)


def test_the_command_names_its_own_options(tmp_path, capsys):
    path = tmp_path / "query.lmql"
    head = "import tokensieve as ts\ntable = ts.TableModel(['a'], lambda _: [9, 1])\n"
    path.write_text(head + 'argmax(max_len=50)\n "[X]"\nfrom table')
    assert main(["run", str(path), "--max-tokens", "4", "--json"]) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["text"], json.loads(out)["finish"]) == ("aaa", "closed_by_budget")
    assert "--max-tokens" in err
    for named in ('"openai/text-ada-001"', 'lmql.model("gpt2", endpoint="localhost:8080")'):
        path.write_text(f'argmax\n "[X]"\nfrom {named}')
        assert main(["run", str(path)]) == 2
        assert "--model" in capsys.readouterr().err
