"""ROS 1 and ROS 2 bags, read front to back, with no ROS installed."""
