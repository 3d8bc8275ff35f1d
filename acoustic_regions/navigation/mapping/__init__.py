"""The grid of regions, built from labels and poses."""
