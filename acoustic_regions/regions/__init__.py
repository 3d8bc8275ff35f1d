"""Documents in, region labels out: temporally smoothed LDA, online and in batch."""
