"""Evidence from a causal language model: scores for each text, before and after recovery attacks."""
