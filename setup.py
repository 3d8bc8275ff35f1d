"""Lets pip install the library and the command line with no ROS. See setup.cfg."""

from setuptools import setup

setup()
