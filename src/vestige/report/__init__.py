"""Results for people: terminal text, HTML, figures and tables."""
