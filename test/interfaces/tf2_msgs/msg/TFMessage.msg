# The fields of tf2's message of this name.
geometry_msgs/TransformStamped[] transforms
