"""Whether a class was forgotten: detection, recovery attacks, measures and the decision."""
