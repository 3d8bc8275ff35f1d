"""Chunks in, documents of quantised MFCC words out."""
