"""The method of Altaf et al. (2013): self-similarity features and an explicit-duration HMM."""
