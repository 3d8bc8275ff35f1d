"""The benchmark of the anomaly stage, and the training of its networks."""
