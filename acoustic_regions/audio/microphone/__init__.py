"""Live capture through PortAudio. The capture process imports this package, so it is empty."""
