"""Membership attacks: telling rows that a model was trained on from rows that it never saw."""
