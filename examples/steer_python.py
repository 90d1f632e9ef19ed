"""A Python function, conditioned on passing its tests. This runs the code that the model writes."""

import tokensieve as ts

TESTS = """
assert is_even(4) and is_even(0)
assert not is_even(7) and not is_even(-3)
"""

request = "Write a one-line Python function is_even(n) that says whether n is even."
posterior = ts.steer(
    ts.load("HuggingFaceTB/SmolLM2-135M-Instruct"),
    [{"role": "user", "content": request}, {"role": "assistant", "content": "Here it is:\n\n"}],
    # Without letters other than `n`, the function can only do arithmetic.
    ts.Regex(r"def is_even\(n\):\n    return [n0-9 %&=!<>()+*/-]{1,20}\n?"),
    potentials=[ts.potentials.python(TESTS, run=True)],
    max_tokens=32,
    seed=0,
)
print(posterior.best)
