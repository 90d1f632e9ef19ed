"""The evaluation of steering on SmolLM2. `python -m benchmarks.steering --help` describes it."""
