"""Benchmarks on the Llama 3 vocabulary. Run `asv run --python=same` with the bench extra."""
