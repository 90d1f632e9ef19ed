"""Imports point one way. Those in functions and under `TYPE_CHECKING` count too."""

import graphlib
import re
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parent.parent
ARCHITECTURE = (ROOT / "docs/internals/architecture.md").read_text(encoding="utf-8")


def layers(heading):
    """The names in a table of the manual, each with the number of its row."""
    section = ARCHITECTURE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^\| (`[^|]+)", section, re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)`", cell)}


@pytest.fixture(scope="module")
def imports():
    """What each module imports, by their names within the package. Its own name is empty."""
    graph = grimp.build_graph("tokensieve", cache_dir=None)
    found = {"_native": set()}
    for importer in graph.modules:
        targets = found[importer.partition(".")[2]] = set()
        for imported in graph.find_modules_directly_imported_by(importer):
            for detail in graph.get_import_details(importer=importer, imported=imported):
                # grimp sees no compiled module, and puts its imports down to the package.
                is_native = re.match(r"from \.+_native import ", detail["line_contents"])
                targets.add("_native" if is_native else imported.partition(".")[2])
    return found


def test_modules_form_no_cycle(imports):
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_packages_import_only_from_those_above_them(imports):
    rows = layers("Python packages")
    rows[""] = len(rows)
    package = {module: module.partition(".")[0] for module in imports}
    assert set(package.values()) == set(rows)
    against = [
        f"{importer} -> {imported}"
        for importer, targets in imports.items()
        for imported in targets
        if package[imported] != package[importer]
        and rows[package[imported]] >= rows[package[importer]]
    ]
    assert against == []


def test_crates_depend_only_on_those_above_them():
    rows = layers("Crates")
    assert set(rows) == {path.parent.name for path in ROOT.glob("rust/*/Cargo.toml")}
    for crate, row in rows.items():
        manifest = (ROOT / "rust" / crate / "Cargo.toml").read_text(encoding="utf-8")
        needs = re.findall(r"^tokensieve[\w-]*", manifest, re.MULTILINE)
        assert all(rows[name.removeprefix("tokensieve-")] < row for name in needs), crate
