"""The ROS 2 interface. No other package imports rclpy."""
