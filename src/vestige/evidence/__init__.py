"""What a model said about some rows: the types, their alignment, and Vestige's own files."""
