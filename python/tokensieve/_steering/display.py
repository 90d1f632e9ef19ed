"""A posterior as a table and as a picture. Generated text is never read as markup in either."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from .._extras import needs_extra
from .population import Particle, Round
from .weights import shares

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_ROWS = 50
_MOST_LABELS = 64
_LABEL_CHARACTERS = 40

# Notebooks typeset what lies between dollar signs, except in <pre> and in these classes.
_TABLE = '<table class="tex2jax_ignore mathjax_ignore">'
_CELL = '<td style="text-align:left"><pre style="white-space:pre-wrap;margin:0">{}</pre></td>'


def html_table(caption: str, probs: Mapping[str, float], causes: Mapping[str, int]) -> str:
    shown = [(f"{share:.3f}", text) for text, share in islice(probs.items(), _MOST_ROWS)]
    if rest := list(probs.values())[_MOST_ROWS:]:
        shown.append((f"{sum(rest):.3f}", f"({len(rest)} more)"))
    parts = [_TABLE, f"<caption>{escape(caption)}</caption>"]
    if probs:
        parts += _rows("Probability", "Text", shown)
    if causes:
        parts += _rows("Deaths", "Cause", ((str(count), cause) for cause, count in causes.items()))
    return "".join([*parts, "</table>"])


def _rows(number: str, text: str, rows: Iterable[tuple[str, str]]) -> list[str]:
    header = f'<tr><th>{number}</th><th style="text-align:left">{text}</th></tr>'
    return [header, *(f"<tr><td>{n}</td>{_CELL.format(escape(t))}</tr>" for n, t in rows)]


def draw_tree(rounds: Sequence[Round], particles: Sequence[Particle], ax: Axes | None) -> Figure:
    with needs_extra("plot()", "plot"):
        from matplotlib import pyplot
        from matplotlib.collections import LineCollection
        from matplotlib.ticker import MaxNLocator

    size = len(particles)
    if ax is None:
        _, ax = pyplot.subplots(figsize=(11, 3 + min(size, _MOST_LABELS) / 5), layout="constrained")
    lines, widths, deaths = [], [], []
    parents: Sequence[int] = [0] * size
    # The shares are of the round's whole weight, and the first round's lines meet at the prompt.
    for step, round in enumerate(rounds):
        dead = {death.particle for death in round.deaths}
        for slot, share in enumerate(shares(round.log_weights)):
            if round.log_weights[slot] > -math.inf or slot in dead:
                lines.append([(step, parents[slot] if step else (size - 1) / 2), (step + 1, slot)])
                widths.append(0.3 + 6 * math.sqrt(share))
        deaths += [(step + 1, slot) for slot in dead]
        parents = round.parents or range(size)
    ax.add_collection(LineCollection(lines, linewidths=widths, alpha=0.7, capstyle="round"))
    ax.scatter(*np.reshape(deaths, (-1, 2)).T, marker="x", color="tab:red", zorder=3)
    ax.set(xlim=(0, len(rounds) + 0.5), ylim=(size - 0.5, -0.5), yticks=[], ylabel="particle")
    ax.set_title("Width shows weight, a cross a death, and a dotted line resampling", fontsize=9)
    ax.tick_params(labelbottom=False)
    _label(ax, particles)

    below = ax.inset_axes((0, -0.3, 1, 0.25), sharex=ax)
    below.plot(range(1, len(rounds) + 1), [round.ess for round in rounds], ".-", color="black")
    below.set(ylim=(0, size * 1.1), xlabel="round", ylabel="ESS")
    below.xaxis.set_major_locator(MaxNLocator(integer=True))
    for step, round in enumerate(rounds, 1):
        if round.parents:
            below.axvline(step, linestyle=":", color="grey")
    return ax.figure.figure


def _label(ax: Axes, particles: Sequence[Particle]) -> None:
    """Writes the heaviest survivors' weights and texts beside their lines."""
    weights = shares([particle.log_weight for particle in particles])
    for slot in np.argsort(-weights)[:_MOST_LABELS].tolist():
        if (particle := particles[slot]).finish != "dead":
            text = particle.text
            text = text if len(text) <= _LABEL_CHARACTERS else text[: _LABEL_CHARACTERS - 1] + "…"
            ax.text(
                1.01,
                slot,
                f"{weights[slot]:.2f} {text!r}",
                transform=ax.get_yaxis_transform(),
                verticalalignment="center",
                fontsize=8,
                parse_math=False,
                usetex=False,
            )
