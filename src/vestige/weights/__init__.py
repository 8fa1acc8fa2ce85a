"""What a model's weights still hold about forgotten classes: a linear probe and relearning time."""
