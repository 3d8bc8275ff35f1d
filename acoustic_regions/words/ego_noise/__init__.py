"""Estimation and removal of the robot's own noise."""
