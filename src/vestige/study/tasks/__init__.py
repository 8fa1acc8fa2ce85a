"""What one job does in a worker: train, unlearn, predict, score or judge."""
