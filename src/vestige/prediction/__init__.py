"""Running somebody's model over their data, to get outputs. Only a PyTorch model needs PyTorch."""
