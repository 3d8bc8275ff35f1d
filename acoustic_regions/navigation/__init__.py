"""What a robot does with labels: a map of regions and a speed policy."""
