"""Builds a varied set of honest and leaky models, on which the class verdict is calibrated."""
