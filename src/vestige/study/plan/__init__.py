"""From a study file to its graph of jobs."""
