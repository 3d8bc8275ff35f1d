# The fields of Nav2's message of this name.
std_msgs/Header header
bool percentage
float64 speed_limit
