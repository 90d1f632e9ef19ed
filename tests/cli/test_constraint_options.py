"""`--type`, and a schema's references to other files."""

import json
import sys

import pytest

from tokensieve._cli import main

SMALL = {"type": "integer", "maximum": 3}
MODELS = """
from dataclasses import dataclass

@dataclass
class Point:
    x: int

class Shapes:
    Points = list[Point]

origin = Point(0)
"""


@pytest.fixture
def check(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def check(option, text, files=()):
        for name, content in {"text": text, **dict(files)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content if type(content) is str else json.dumps(content))
        return main(["check", *option.split(), "text"]), capsys.readouterr().err

    yield check
    for name in ("geometry", "geometry.points", "points"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("geometry.points:Point", '{"x": 1}', '{"x": 1, "y": 2}'),
        ("geometry/points.py:Shapes.Points", '[{"x": 1}]', '{"x": 1}'),
    ],
)
def test_a_type_by_its_module_or_its_file(check, name, good, bad):
    assert check(f"--type {name}", good, {"geometry/points.py": MODELS}) == (0, "")
    assert check(f"--type {name}", bad) == (1, "")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("points", "MODULE:NAME"),
        ("points:Line", "no attribute 'Line'"),
        ("points:origin", "not a type"),
        ("absent:Point", "No module named 'absent'"),
        ("absent.py:Point", "no such file"),
        ("broken:Point", "ZeroDivisionError"),
        ("json.py:Point", "another module has its name"),
    ],
)
def test_a_type_that_cannot_be_had(check, name, message):
    files = {"points.py": MODELS, "json.py": MODELS, "broken.py": "1 / 0"}
    status, err = check(f"--type {name}", "", files)
    assert (status, message in err) == (2, True)


@pytest.mark.parametrize(
    "files",
    [
        {"main.json": {"$ref": "small.json"}, "small.json": SMALL},
        {"main.json": {"$ref": "./a b/é.json#/$defs/n"}, "a b/é.json": {"$defs": {"n": SMALL}}},
        {"main.json": {"$ref": "a%20b.yaml"}, "a b.yaml": "type: integer\nmaximum: 3"},
        {"main.json": {"$ref": "a/b.json"}, "a/b.json": {"$ref": "../c.json"}, "c.json": SMALL},
        {"main.json": {"$ref": "../schemas/small.json"}, "small.json": SMALL},
        {
            "main.json": {"$ref": "other.json", "$defs": {"n": SMALL}},
            "other.json": {"$ref": "main.json#/$defs/n"},
        },
        {"main.json": {"$id": "https://example.com/s/main", "$ref": "n.json"}, "n.json": SMALL},
        {
            "main.json": {"$id": "https://example.com/m", "$ref": "https://example.com/n.json"},
            "n.json": SMALL,
        },
        {"main.json": {"$id": "urn:example:main", "$ref": "#/$defs/n", "$defs": {"n": SMALL}}},
    ],
    ids=range(9),
)
def test_a_schema_refers_to_files_in_its_folder(check, files):
    files = {f"schemas/{name}": content for name, content in files.items()}
    assert check("--schema schemas/main.json", "3", files) == (0, "")
    assert check("--schema schemas/main.json", "4") == (1, "")


@pytest.mark.parametrize(
    "reference",
    [
        "../small.json",
        "%2e%2e/small.json",
        "link.json",
        "{}/small.json",
        "file://{}/small.json",
        "https://example.com/small.json",
        "absent.json",
    ],
)
def test_nothing_outside_the_folder_is_read(check, tmp_path, reference):
    (tmp_path / "schemas").mkdir()
    (tmp_path / "schemas/link.json").symlink_to(tmp_path / "small.json")
    # The file inside must not be taken for the one outside.
    schema = {"allOf": [{"$ref": "small.json"}, {"$ref": reference.format(tmp_path)}]}
    files = {"schemas/main.json": schema, "schemas/small.json": SMALL, "small.json": SMALL}
    status, err = check("--schema schemas/main.json", "3", files)
    assert (status, "folder" in err) == (2, True)


@pytest.mark.parametrize("comment", ["// a note", "/* a note */", "# a note"])
@pytest.mark.parametrize("name", ["main.json", "part.json"])
def test_a_schema_with_comments_is_told_so(check, comment, name):
    text = f'{{"$id": "https://example.com/s",\n  {comment}\n  "type": "integer"}}'
    status, err = check("--schema main.json", "3", {"main.json": {"$ref": "part.json"}, name: text})
    assert (status, f"{name}, line 2: JSON has no comments" in err) == (2, True)


def test_a_quote_of_a_file_however_it_was_saved(check, tmp_path):
    (tmp_path / "source").write_bytes("\ufeffone\r\ntwo é\r\n".encode())
    assert check("--quote source", "ne\ntwo\n") == (0, "")
    assert check("--quote source", "one two") == (1, "")
