"""Studies: from a study file to a graph of jobs, through a store, to tables."""
