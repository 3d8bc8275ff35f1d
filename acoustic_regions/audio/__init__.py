"""Conversion of files, bags, microphones and drivers' messages to 16 kHz mono chunks."""
