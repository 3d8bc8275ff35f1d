# From the other package of this name.
std_msgs/Header header
Audio audio
