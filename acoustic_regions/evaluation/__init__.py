"""Ground truth, and scores against it."""
