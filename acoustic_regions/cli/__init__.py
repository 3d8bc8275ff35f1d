"""The `acoustic-regions` command: one module for each verb."""
