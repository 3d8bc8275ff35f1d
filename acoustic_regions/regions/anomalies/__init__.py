"""Surprise and events: transient sounds, and persistent changes at a known position."""
