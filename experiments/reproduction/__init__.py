"""The comparison with both papers. `python -m experiments.reproduction` writes docs/results.md."""
