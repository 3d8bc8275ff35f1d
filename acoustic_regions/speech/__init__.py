"""Speech detection: whether someone is talking, never what is said."""
