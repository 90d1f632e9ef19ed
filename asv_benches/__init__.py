"""Benchmarks on the Llama 3 vocabulary. `scripts/dashboard` runs them and builds their pages."""
