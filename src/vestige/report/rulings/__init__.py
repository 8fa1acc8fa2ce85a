"""The sentences for each ruling's code."""
