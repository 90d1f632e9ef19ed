"""JSON Schema's `pattern` and `format`, against independent engines and parsers."""

import datetime as dt
import ipaddress
import json
import random
import re
import uuid

import jsonschema_rs
import pytest
import regex
from support.patterns import random_pattern, short_texts
from support.walking import byte_walks

import tokensieve as ts


def admits(constraint, text):
    return constraint.matches(json.dumps(text, ensure_ascii=False))


_SPACE = r"\t-\r\p{Zs}\u2028\u2029\ufeff"
_MEANINGS = {
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\Z",
    r"\s": f"[{_SPACE}]",
    r"\S": f"[^{_SPACE}]",
    r"[\d\s]": f"[0-9{_SPACE}]",
    r"\B": r"(?!(?a:\b))",
    **{atom: f"(?a:{atom})" for atom in (r"\b", r"\d", r"\D", r"\w", r"\W", r"[^\W_]")},
}


def ecma_262(pattern):
    """A search for a random pattern, with each atom spelt out as the standard defines it."""
    atoms = re.findall(r"\[(?:\\.|[^]])*]|\\.|.", pattern)
    return regex.compile("".join(_MEANINGS.get(atom, atom) for atom in atoms)).search


def test_random_patterns_match_as_in_ecma_262():
    rng = random.Random(0)
    texts, matched = short_texts(rng), 0
    for _ in range(600):
        pattern = rng.choice(["{}", "^{}", "^(?:{})$"]).format(random_pattern(rng, python=False))
        constraint = ts.JsonSchema({"pattern": pattern})
        found = {text for text in texts if admits(constraint, text)}
        assert found == set(filter(ecma_262(pattern), texts)), pattern
        matched += len(found)
    assert matched > 10_000


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("^a$", ["a"], ["a\n"]),
        ("^.$", ["😀", "\x85"], ["\r", "\u2028"]),
        (r"^\s$", ["\ufeff", "\xa0"], ["\x85", "\x1c"]),
        (r"^[^]a[]?$", ["\na"], ["a"]),
        (r"^\cJ\0\u{1F600}\ud83d\ude00\/$", ["\n\0😀😀/"], [""]),
        (r"^\p{Letter}\P{Lu}\p{Script=Greek}$", ["éaα"], ["éAα"]),
        (r"^(?<year>\d{4})$", ["2024"], ["٢٠٢٤"]),
        (r"^[\w-.]+\-\_a{$", ["a-.-_a{"], ["a/-_a{"]),
        (r'^"\\\t$', ['"\\\t'], ['"\\t']),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_where_ecma_262_differs_from_python(pattern, matching, others):
    constraint = ts.JsonSchema({"pattern": pattern})
    assert [text for text in matching + others if admits(constraint, text)] == matching


SAMPLES = {
    "date": ["2024-02-29", "2000-02-29", "1999-12-31", "2023-04-30"],
    "time": ["08:30:06Z", "23:59:60Z", "15:59:60-08:00", "23:20:50.52+05:45", "00:00:00z"],
    "date-time": ["1985-04-12T23:20:50.52Z", "1990-12-31T15:59:60-08:00", "2024-02-29t00:00:00z"],
    "duration": ["P4DT12H30M5S", "P1Y2M3D", "PT36H", "P2W", "PT0S", "P1M"],
    "email": ["a.b+c@mail.example.com", "o'neil@x.ie", '"a b"@x.org', "a@[127.0.0.1]"],
    "idn-email": ["실례@실례.테스트", "zoë@münchen.de", "a@example.com"],
    "hostname": ["www.example.com", "a", "1host", "a-b.c0", "a" * 63 + ".com"],
    "idn-hostname": ["실례.테스트", "bücher.example", "пример.рф", "example.com"],
    "ipv4": ["192.168.0.1", "0.0.0.0", "255.255.255.255"],
    "ipv6": ["::", "::1", "1::", "2001:db8::8:800:200c:417A", "::ffff:1.2.3.4", "1:2:3:4:5:6:7:8"],
    "uri": ["https://u:p@a.b:80/c%20d?e=f#g", "urn:a:b", "ldap://[::7]/c?d", "file:///a", "a:"],
    "uri-reference": ["", "//a.b/c", "../a?b#c", "#a", "https://a.b", "./a:b"],
    "iri": ["http://ƒøø.ßår/?∂é=π#π", "urn:é"],
    "iri-reference": ["//ƒøø.ßår/?∂é=π", "âππ", "#ƒ"],
    "uri-template": ["http://a.b/{term:1}/{term}", "{?a,b*}", "{+a.b}/%20é", ""],
    "uuid": ["f47ac10b-58cc-4372-a567-0E02B2C3D479"],
    "json-pointer": ["", "/", "/a~0b/~1/0", "/é \n"],
    "relative-json-pointer": ["0", "1/a~0", "10#"],
    "regex": [r"^[a-z0-9_-]{3,16}$", r"(a|b)+?\d\.", r"^(?=.*[A-Z])(?:\w+\s*)*$", ""],
}

# The formats that admit only part of what is valid.
PARTIAL = {"date", "time", "date-time", "email", "idn-email", "hostname", "idn-hostname", "regex"}


def succeeds(parse):
    def is_valid(text):
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return is_valid


def oracles(name):
    validator = jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True)
    parsers = {
        "ipv4": ipaddress.IPv4Address,
        "ipv6": ipaddress.IPv6Address,
        "uuid": uuid.UUID,
    }
    return [validator.is_valid, *([succeeds(parsers[name])] if name in parsers else [])]


def mutants(name, count):
    """The samples of a format, with a character or two added, changed or removed."""
    rng = random.Random(name)
    alphabet = [*"".join(SAMPLES[name]), *"0123456789-.:/%@[]{}#?~ \né", "", "", "", ""]
    for _ in range(count):
        text = rng.choice(SAMPLES[name])
        for _ in range(rng.randint(1, 2)):
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(alphabet) + text[at + rng.randint(0, 1) :]
        yield text


@pytest.mark.parametrize("name", SAMPLES)
def test_walks_through_a_format_are_valid(name, byte_vocab):
    index = ts.compile({"type": "string", "format": name}, byte_vocab)
    texts, judges = map(json.loads, byte_walks(index, 150)), oracles(name)
    assert [text for text in texts if not all(judge(text) for judge in judges)] == []


@pytest.mark.parametrize("name", SAMPLES)
def test_valid_texts_are_admitted(name):
    constraint, judges = ts.JsonSchema({"format": name}), oracles(name)
    assert [text for text in SAMPLES[name] if not admits(constraint, text)] == []
    verdicts = {text: all(judge(text) for judge in judges) for text in mutants(name, 3000)}
    wrong = [text for text, verdict in verdicts.items() if admits(constraint, text) != verdict]
    assert [text for text in wrong if name not in PARTIAL or not verdicts[text]] == []


@pytest.mark.parametrize("name", SAMPLES)
def test_a_negated_format_admits_no_valid_text(name):
    constraint, judges = ts.JsonSchema({"not": {"type": "string", "format": name}}), oracles(name)
    admitted = [text for text in mutants(name, 3000) if admits(constraint, text)]
    assert admitted
    assert [text for text in admitted if all(judge(text) for judge in judges)] == []


def test_dates_follow_the_calendar():
    constraint, exists = ts.JsonSchema({"format": "date"}), succeeds(dt.date.fromisoformat)
    days = [f"2023-{month:02}-{day:02}" for month in range(14) for day in range(33)]
    days += [f"{year:04}-02-29" for year in range(10_000)]
    assert [day for day in days if admits(constraint, day) != exists(day)] == []
