"""Does the default method really forget a class? See docs/rebuild.md."""
