"""Draws speed.svg from the first table of the page on performance. It needs the `plot` extra."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs" / "reference"
MEASURES = ("Median compile", "Mean step", "p99 step", "p99.9 step", "Whole first request")
COLOURS = ("#0b6e4f", "#8d99ae", "#8d99ae")


def first_table() -> dict[str, list[str]]:
    """Each row's cells for the three engines, by the row's first cell."""
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    lines = page[page.index("\n|") :].strip().partition("\n\n")[0].splitlines()
    rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return {name: cells[: len(COLOURS)] for name, *cells in rows}


def main() -> None:
    table = first_table()
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "speed", "font.size": 9})
    figure, panels = plt.subplots(ncols=len(MEASURES), figsize=(10, 1.7), sharey=True)
    for panel, measure in zip(panels, MEASURES, strict=True):
        times = [float(cell.replace(",", "")) for cell in table[measure]]
        panel.bar_label(panel.barh(table["µs"], times, color=COLOURS), table[measure], padding=3)
        panel.set(title=measure, xlim=(0, 1.5 * max(times)), xticks=[])
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        panel.tick_params(left=False)
    panels[0].invert_yaxis()
    figure.supxlabel("Microseconds on MaskBench's JSON schemas; shorter is better", size=9)
    figure.tight_layout()
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
