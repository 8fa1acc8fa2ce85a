"""Deciding which columns of a `Table` are the outputs, the ids, the labels and the split."""
