"""The demos: digits, which need only the base install, and a language model."""
