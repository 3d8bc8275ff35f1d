"""CPU time and memory of each verb, class and node, beside a baseline, on one thread."""
