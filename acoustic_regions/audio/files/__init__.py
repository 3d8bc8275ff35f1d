"""Readers of sound and video files: libsndfile for PCM in WAV, and FFmpeg for the rest."""
