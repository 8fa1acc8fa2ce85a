"""Data sets: the official ones, and the user's arrays, image folders and tables. No PyTorch."""
