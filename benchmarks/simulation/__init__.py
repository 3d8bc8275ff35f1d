"""Simulated drives with known regions, mixed from recordings of rooms, machines and voices."""
