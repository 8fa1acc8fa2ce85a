"""Unlearning methods, one file for each paper, and the call that runs them."""
