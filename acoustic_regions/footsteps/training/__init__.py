"""Data augmentation and model fitting. The detector imports nothing from this package."""
