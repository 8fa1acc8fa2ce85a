"""From evidence to a verdict: the measures for classes and for records, and what judges them."""
