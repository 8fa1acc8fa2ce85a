"""The kinds of picture that reports use. They take plain numbers and return Matplotlib figures."""
