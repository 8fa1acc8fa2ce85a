"""Results for people: one `Document` for each, rendered as HTML or for the terminal; and a study's tables."""
