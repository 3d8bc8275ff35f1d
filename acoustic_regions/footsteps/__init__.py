"""Footstep detection: converts audio chunks to four detections per second."""
