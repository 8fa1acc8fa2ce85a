"""Hugging Face models: opening and saving their files, and running their classifiers."""
