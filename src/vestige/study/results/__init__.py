"""From the outcomes of the jobs to the result and its files."""
