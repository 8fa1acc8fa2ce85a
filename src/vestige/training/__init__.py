"""Networks, labelled data, the one training loop, and running a model."""
