"""`jump_forward` and `lift_masks` in `steer`, programs and LMQL."""

import math

import pytest
from support.networks import tiny, wrap
from support.programs import everything, noisy, one_hole
from support.steering import assert_converges

import tokensieve as ts
from tokensieve import lmql

PATTERN = "abab[xy]"


def toy():
    return noisy(["a", "b", "ab", "x", "y"], floor=0.3)


def masses(*spellings):
    """The probability of each text, if its forced part has one of `spellings`."""
    p = toy().p

    def mass(run):
        return math.prod(p("".join(run[:at]))[token] for at, token in enumerate([*run, None]))

    return {f"abab{last}": sum(mass([*run, last]) for run in spellings) for last in "xy"}


USUAL = masses(["ab", "ab"])
EVERY = masses(["ab", "ab"], ["a", "b", "ab"], ["ab", "a", "b"], [*"abab"])


@pytest.mark.parametrize(("switch", "gamma"), [({}, EVERY), ({"jump_forward": True}, USUAL)])
def test_weights_count_the_probability_of_forced_text(switch, gamma):
    assert_converges(gamma, toy(), ts.Regex(PATTERN), **switch)
    hole = one_hole("", ts.Regex(PATTERN), end="eos")
    posterior = hole.run(toy(), ts.smc(4000), seed=0, **switch).posterior
    assert posterior.log_evidence == pytest.approx(math.log(sum(gamma.values())), abs=0.1)
    assert posterior.probs["ababx"] == pytest.approx(gamma["ababx"] / sum(gamma.values()), abs=0.04)


def test_a_jump_takes_one_pass_and_keeps_the_scores():
    hole, model = one_hole("", ts.Regex(PATTERN), end="eos"), toy()
    assert everything(hole, model, jump_forward=True) == pytest.approx(USUAL)
    assert model.calls == 2


@pytest.mark.parametrize(
    ("clause", "given"), [("jump_forward=True", {}), ("", {"jump_forward": True})]
)
def test_lmql_jumps(clause, given):
    source = f'argmax({clause}) "[X]" where REGEX(X, "{PATTERN}")'
    assert lmql.run(source, model=toy(), **given).usage.passes == 1
    assert lmql.run(source, model=toy(), jump_forward=False).usage.passes > 2


@pytest.fixture
def watched():
    """A model, and how many logits each of its passes has computed for a sequence."""
    model, widths = wrap(tiny("llama")), []
    model.model.register_forward_hook(lambda *call: widths.append(call[2].logits.shape[-1]))
    ts.generate(model, "Hi", ts.Regex("[ab]"))
    widths.clear()
    return model, widths


WORD = ts.Regex("[a-d]{3}-[0-3]")


@pytest.mark.parametrize("jump_forward", [False, True])
@pytest.mark.parametrize("decoder", [ts.argmax(), ts.sample(3, seed=0)], ids=str)
def test_a_lifted_path_has_the_same_text_and_no_logprob(watched, decoder, jump_forward):
    (model, widths), hole = watched, one_hole("Hi", WORD)
    lifted = hole.run(model, decoder, lift_masks=True, jump_forward=jump_forward)
    assert widths == [4] * 4
    plain = hole.run(model, decoder, jump_forward=jump_forward)
    assert (lifted.text, lifted.logprob) == (plain.text, None)
    assert plain.logprob < 0


def test_lmql_lifts(watched):
    model, widths = watched
    lmql.run('"Hi[X]" where X in ["a", "b"]', model=model, lift_masks=True)
    assert widths == [2]


@pytest.mark.parametrize("decoder", [ts.beam(2), ts.smc(3, seed=0)], ids=str)
def test_weighted_decoders_keep_their_scores_under_lifting(watched, decoder):
    hole, model = one_hole("Hi", WORD), watched[0]
    assert hole.run(model, decoder, lift_masks=True).logprob == pytest.approx(
        hole.run(model, decoder).logprob, abs=1e-4
    )


@pytest.mark.parametrize("method", ["local", "rerank", "is", "smc"])
def test_steering_lifts_only_where_no_weight_needs_the_other_logits(watched, method):
    model, widths = watched
    lifted = ts.steer(model, "Hi", WORD, method=method, seed=0, lift_masks=True)
    assert (max(widths) == 4) == (method in ("local", "rerank"))
    assert lifted.probs == pytest.approx(ts.steer(model, "Hi", WORD, method=method, seed=0).probs)
    if lifted.log_evidence is None:
        with pytest.raises(ValueError, match="lifted"):
            ts.kl_bound([lifted])


def test_lifting_leaves_a_dense_potential_its_say_on_a_lone_token(watched):
    model = watched[0]

    class Nothing:
        def next_scores(self, seqs):
            return [[False] * model.vocab.size] * len(seqs)

    given = {"potentials": Nothing(), "method": "local", "jump_forward": True, "lift_masks": True}
    assert not ts.steer(model, "Hi", ts.Regex(""), **given).probs
