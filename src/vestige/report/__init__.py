"""Results for people: one `Document` for each, set as HTML or for the terminal; and a study's tables."""
