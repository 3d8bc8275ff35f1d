"""How the figures in the docs are measured. Run each as `python -m benchmarks.NAME`."""
