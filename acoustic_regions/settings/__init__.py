"""Every setting, declared once. ROS parameters and command-line options come from here."""
