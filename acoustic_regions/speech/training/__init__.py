"""Training of the speech model. The detector does not import it."""
