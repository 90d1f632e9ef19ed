"""The Python examples in the manual run as written. Those of one page share their variables."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

import tokensieve as ts

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page: Path) -> list[str]:
    """Each example, padded so that a traceback gives the line in the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(1)) + found[1] for found in EXAMPLE.finditer(text)
    ]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_examples_run(page, monkeypatch):
    # Dataclasses and Pydantic models look up the module that defines them.
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(ROOT)
    for example in examples(page):
        exec(compile(example, str(page), "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_site_lists_every_page():
    listed = re.findall(r"- (\S+\.md)$", (ROOT / "mkdocs.yml").read_text("utf-8"), re.MULTILINE)
    assert {ROOT / "docs" / name for name in listed} == {*ROOT.glob("docs/**/*.md")}


def test_the_api_reference_has_every_public_name():
    pages = [page.read_text("utf-8") for page in ROOT.glob("docs/reference/api/*.md")]
    assert set(ts.__all__) <= set(re.findall(r"::: tokensieve\.(\w+)", "".join(pages)))
