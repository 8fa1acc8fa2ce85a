"""A classifier's saved outputs: the type, its readers, and matching by id and class name."""
