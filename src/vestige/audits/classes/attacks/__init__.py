"""Getting suppressed classes back, without labels."""
