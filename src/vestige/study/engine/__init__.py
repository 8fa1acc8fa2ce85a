"""Runs a graph of jobs through the store, on this machine or on Ray. It knows nothing of unlearning."""
