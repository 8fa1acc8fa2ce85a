"""The public functions, and the result classes that join data to their views."""
