"""Large sets of tools: shared prefixes of names, and the cache of schemas."""

import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.walking import vocabulary

import tokensieve as ts
from tokensieve import _native

WORDS = ["get", "getter", "Get", "_", "_a", "_ab", ".x", "URL", "1", "12", "é", " ", '"', "<|s|>"]
PIECES = ["ge", "get_", "get_a", "t_a", "_a", "ab=", "={", "=1", "1;", ";<", "12=", "<get", "é="]

_serials = itertools.count()


def fresh_schemas(count):
    """Schemas that this process has not seen."""
    keys = [f"k{next(_serials)}" for _ in range(count)]
    return [{"properties": {key: {"type": "integer"}}, "required": [key]} for key in keys]


def tag(named, **options):
    structures = [{"begin": f"<{name}=", "schema": it, "end": ";"} for name, it in named.items()]
    return ts.StructuralTag({"triggers": ["<"], "structures": structures}, **options)


def numbered(schemas, **options):
    return tag({f"f{at}": schema for at, schema in enumerate(schemas)}, **options)


def call(at, schema):
    return f'<f{at}={{"{schema["required"][0]}": 1}};'


def spent(work):
    """How many schemas `work` reads and solves, and its result."""
    before, result = _native.schema_tally(), work()
    return tuple(
        now - then for now, then in zip(_native.schema_tally(), before, strict=True)
    ), result


def taken(matcher, vocab):
    return [token for token in range(vocab.size) if matcher.validate([token])]


@pytest.mark.parametrize("seed", range(12))
def test_branches_that_share_prefixes_keep_their_own_endings(seed):
    rng = random.Random(seed)
    names = sorted({"".join(rng.choices(WORDS, k=rng.randint(1, 4))) for _ in range(25)})
    rng.shuffle(names)
    ends = [";", ";", ";", "." if seed % 2 else ";"]
    texts = [f"<{name}={at}{ends[at % 4]}" for at, name in enumerate(names)]
    tags = [
        {"begin": f"<{name}=", "content": {"type": "json_schema", "json_schema": {"const": at}}}
        | {"end": ends[at % 4]}
        for at, name in enumerate(names)
    ]
    constraint = ts.StructuralTag(
        {"format": {"type": "or", "elements": tags}}, whitespace="compact"
    )
    pieces = [bytes([byte]) for byte in range(256)] + [piece.encode() for piece in PIECES]
    special, end = len(pieces), len(pieces) + 1
    vocab = ts.Vocabulary(
        [*pieces, b"<|s|>", b"<end>"], eos_token_ids=[end], special_token_ids=[special]
    )
    index, encoded = ts.compile(constraint, vocab), [text.encode() for text in texts]
    for text in rng.sample(encoded, 6):
        matcher, done = index.matcher(), b""
        while b"=" not in done:
            fits = [
                token
                for token, piece in enumerate([*pieces, b"<|s|>"])
                if any(other.startswith(done + piece) for other in encoded)
            ]
            assert matcher.allowed_tokens().tolist() == fits, done
            token = rng.choice([it for it in fits if text.startswith(done + vocab.token_bytes(it))])
            assert matcher.advance(token)
            done += vocab.token_bytes(token)
    for at, text in enumerate(texts):
        assert constraint.matches(text)
        assert not constraint.matches(text.replace(f"={at}", f"={at + 1}"))


def test_thousands_of_names_with_no_word_in_common(byte_vocab):
    names = ["".join(letters) for letters in itertools.product("abcdefghijkl", repeat=3)]
    index = ts.compile(tag({name: {"const": at} for at, name in enumerate(names)}), byte_vocab)
    matcher = index.matcher()
    assert matcher.advance_text("<kb")
    assert bytes(matcher.allowed_tokens().tolist()) == b"abcdefghijkl"
    assert not matcher.advance_text("c=1;")
    assert matcher.advance_text(f"c={names.index('kbc')};")
    assert matcher.is_complete


def test_a_step_does_no_more_work_for_more_tools(byte_vocab):
    schemas = fresh_schemas(400)
    named = {"f" + "_".join(f"{at:03}"): schema for at, schema in enumerate(schemas)}
    matcher = ts.compile(tag(named), byte_vocab, limits={"step_work": 20_000}).matcher()
    for byte in f"So {call('0_0_7', schemas[7])} then".encode():
        assert byte in matcher.allowed_tokens()
        assert matcher.advance(byte)


@pytest.mark.parametrize("triggers", [["<a"], ["aa"], ["aba", "<"], ["ab", "ca"]])
def test_the_first_trigger_in_the_text_starts_a_call(triggers):
    structures = [{"begin": it, "schema": {"const": 1}, "end": ""} for it in triggers]
    constraint = ts.StructuralTag({"triggers": triggers, "structures": structures})

    def is_valid(text):
        ends = [text.index(it) + len(it) for it in triggers if it in text]
        return not ends or (text[min(ends) :][:1] == "1" and is_valid(text[min(ends) + 1 :]))

    for length in range(6):
        for text in map("".join, itertools.product("abc<1", repeat=length)):
            assert constraint.matches(text) == is_valid(text), text


@pytest.mark.parametrize("budget", [None, 12, 16, 40])
def test_masks_hold_the_tokens_that_can_be_taken(budget):
    vocab = vocabulary(
        [*map(chr, range(32, 127)), *PIECES, '{"', '":', "};", "}; <f", " {", "=  {"]
    )
    rng, schemas = random.Random(budget), [{"properties": {key: {"const": 1}}} for key in "abcde"]
    index = ts.compile(constraint := numbered(schemas), vocab)
    for _ in range(10):
        matcher, text = index.matcher(budget), b""
        assert matcher.advance_text("<")
        for _ in range(30):
            allowed = matcher.allowed_tokens().tolist()
            assert allowed, text
            assert allowed == taken(matcher, vocab), text
            token = rng.choice(allowed)
            assert matcher.advance(token)
            if matcher.is_finished:
                assert constraint.matches(b"<" + text)
                break
            text += vocab.token_bytes(token)
        assert matcher.is_finished or budget in (None, 40)


def test_a_tool_that_was_seen_in_any_set_is_not_compiled_again(byte_vocab):
    schemas = fresh_schemas(9)

    def request(chosen, budget=None):
        matcher = ts.compile(numbered(chosen), byte_vocab).matcher(budget)
        assert matcher.advance_text(call(0, chosen[0]))
        assert matcher.is_complete

    assert spent(lambda: request(schemas[:6]))[0] == (6, 6)
    assert spent(lambda: request(schemas[5:2:-1]))[0] == (0, 0)
    assert spent(lambda: request(schemas[4:]))[0] == (3, 3)
    assert spent(lambda: request(schemas, 100))[0] == (0, 0)


def test_the_cache_tells_options_and_vocabularies_apart(byte_vocab):
    [schema] = fresh_schemas(1)
    text, few = call(0, schema), vocabulary(list('<f0={}":; 1'))
    assert ts.compile(numbered([schema]), byte_vocab).matcher().advance_text(text)
    assert not numbered([schema], whitespace="compact").matches(text)
    # This vocabulary cannot spell the key, so the value is no object.
    assert not ts.compile(numbered([schema]), few).matcher().advance_text("<f0={")
    assert ts.compile(numbered([schema]), byte_vocab).matcher().advance_text(text)


def test_a_cached_tool_is_refused_as_a_new_one_would_be(byte_vocab):
    wide = {"properties": {f"k{at}": {"enum": [1, 2, 3]} for at in range(5)}}
    ts.compile(numbered([wide]), byte_vocab)
    for _ in range(2):
        with pytest.raises(ts.ConstraintError) as refusal:
            numbered([wide, {"items": {"minLength": -1}}])
        assert refusal.value.location == "/structures/1/schema/items/minLength"
    ts.set_limits(properties=4)
    with pytest.raises(ts.ConstraintError, match="properties=4"):
        numbered([wide])


def test_cached_tools_count_against_the_limit_on_compiling():
    schemas = fresh_schemas(60)
    ts.set_limits(compile_work=40_000)
    with pytest.raises(ts.ConstraintError, match="compile_work"):
        numbered(schemas)
    for schema in schemas:
        numbered([schema])
    with pytest.raises(ts.ConstraintError, match="compile_work"):
        numbered(schemas)


def test_indexes_that_are_in_use_at_once_share_tools(byte_vocab):
    schemas = fresh_schemas(8)

    def request(seed):
        chosen = random.Random(seed).sample(schemas, 5)
        matcher = ts.compile(numbered(chosen), byte_vocab).matcher(200)
        for byte in "".join(call(at, it) for at, it in enumerate(chosen)).encode():
            assert byte in matcher.allowed_tokens()
            assert matcher.advance(byte)
        return matcher.is_complete and not matcher.advance_text(call(0, chosen[1]))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(request, range(24)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_child_process_has_its_parents_tools(byte_vocab):
    schemas = fresh_schemas(4)
    ts.compile(numbered(schemas), byte_vocab)
    if (child := os.fork()) == 0:
        status = 1
        try:
            counts, index = spent(lambda: ts.compile(numbered(schemas[::-1]), byte_vocab))
            status = int(counts != (0, 0) or not index.matcher().advance_text(call(0, schemas[3])))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def test_thousands_of_tokens_that_start_alike_are_searched_rightly():
    tails = itertools.chain(*(itertools.product('abc"{: 1é', repeat=n) for n in range(5)))
    vocab = vocabulary([*map(chr, range(32, 127)), "é", *(" " + "".join(tail) for tail in tails)])
    constraint = ts.Regex(' ?("a|é)? ?') + ts.JsonSchema({"type": "object"}) + " ab"
    matcher = ts.compile(constraint, vocab).matcher()
    for piece in [" ", '"a', " {", "}", " a"]:
        assert matcher.allowed_tokens().tolist() == taken(matcher, vocab), piece
        assert matcher.advance_text(piece)
