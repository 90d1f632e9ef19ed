"""What a posterior tells its reader."""

import io
import json
import math
import random
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from support.steering import GRAMMAR, toy

import tokensieve as ts

matplotlib.use("Agg")

MARKUP = ["<script>alert(1)</script>", r"$\nonsense{$", "</pre></td>&amp;"]


def test_summaries_agree_with_the_particles():
    run = ts.steer(toy(), "", GRAMMAR, particles=50, seed=1)
    weights = np.exp([particle.log_weight for particle in run.particles])
    lengths = [len(particle.text) for particle in run.particles]
    assert list(run.probs.values()) == sorted(run.probs.values(), reverse=True)
    assert run.best == next(iter(run.probs))
    assert run.expect(len) == pytest.approx(np.average(lengths, weights=weights))
    assert run.ess == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert run.log_evidence == pytest.approx(math.log(weights.mean()))
    for rng in (np.random.default_rng(0), random.Random(0)):
        share = np.mean([run.sample(rng) == run.best for _ in range(2000)])
        assert share == pytest.approx(run.probs[run.best], abs=0.04)


def test_extreme_scores_still_give_probabilities():
    run = ts.steer(toy(), "", GRAMMAR, potentials=[lambda _: -1e30], resample="residual", ess=1)
    assert sum(run.probs.values()) == pytest.approx(1)
    with pytest.raises(ts.PotentialError, match="overflows"):
        ts.steer(toy(), "", GRAMMAR, potentials=ts.potential(lambda _: 1e308) ** 10)


def test_the_trace_is_json_from_which_each_text_can_be_rebuilt():
    run = ts.steer(toy(), "", GRAMMAR, particles=30, ess=1, max_tokens=3, seed=0)
    rounds = json.loads(json.dumps(run.trace, allow_nan=False))["rounds"]
    texts = [""] * 30
    for each in rounds:
        texts = [text + added for text, added in zip(texts, each["added"], strict=True)]
        assert all(each["log_weights"][death["particle"]] is None for death in each["deaths"])
        texts = [texts[parent] for parent in each["parents"] or range(30)]
    assert texts == [particle.text for particle in run.particles]
    assert any(each["parents"] for each in rounds)
    assert rounds[-1]["parents"] is None
    assert {death["text"] for each in rounds for death in each["deaths"]} == {"aa"}


def test_particles_that_the_limit_ended_are_flagged():
    run = ts.steer(toy(), "", ts.Regex("a+"), max_tokens=3, particles=50, seed=0)
    assert {(p.text, p.finish) for p in run.particles} == {
        ("a", "complete"),
        ("aa", "closed_by_budget"),
    }


def never(text, done=False):
    return False


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (toy(), {"potentials": [never]}, "the potential never rejected the finished text"),
        (toy(), {"potentials": ts.potential(never, never, at=1)}, "never rejected a prefix"),
        (toy(), {"potentials": [ts.check(never)]}, "the check never rejected every token"),
        (toy(), {"max_tokens": 1}, r"not complete at max_tokens \(1\)"),
        (toy([0, 0, 0, 1]), {}, "the model left no probability"),
    ],
)
def test_when_all_die_the_causes_are_named(model, options, cause):
    run = ts.steer(model, "", GRAMMAR, seed=0, **options)
    assert (run.probs, run.log_evidence, run.ess) == ({}, -math.inf, 0)
    for ask in (lambda: run.best, run.sample, lambda: run.expect(len)):
        with pytest.raises(ts.NoValidOutput, match=f"[0-9]+ because .*{cause}"):
            ask()
    assert next(iter(run.causes)) in repr(run)
    assert next(iter(run.causes)) in run._repr_html_()
    pyplot.close(run.plot())


def markup_run():
    model = ts.TableModel([*MARKUP, "x"], lambda _: [1] * 5)
    no_x = ts.potential(lambda text: text != "x", name="<b>name</b>")
    grammar = ts.Choice([*MARKUP, "x"])
    return ts.steer(model, "", grammar, potentials=[no_x], particles=24, seed=0)


def test_text_in_the_table_stays_text():
    tags, data, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), data.append
    parser.feed(markup_run()._repr_html_())
    assert tags == {"table", "caption", "tr", "th", "td", "pre"}
    assert set(MARKUP) <= set(data)


def test_the_plot_has_every_line_and_its_text_stays_text():
    run = markup_run()
    figure = run.plot()
    # Reading the labels as mathematics would fail here.
    figure.savefig(io.BytesIO(), format="png")
    tree = figure.axes[0]
    assert {label.get_text()[5:] for label in tree.texts} == set(map(repr, MARKUP))
    lines, crosses = tree.collections
    assert (len(lines.get_segments()), len(crosses.get_offsets())) == (48, sum(run.causes.values()))
    sizes = tree.child_axes[0].lines[0].get_ydata()
    assert list(sizes) == [each["ess"] for each in run.trace["rounds"]]
    pyplot.close(figure)
