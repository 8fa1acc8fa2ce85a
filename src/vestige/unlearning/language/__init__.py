"""Methods for causal language models."""
