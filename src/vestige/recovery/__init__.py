"""Finding suppressed classes and getting them back, without labels."""
