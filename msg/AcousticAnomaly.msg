# The state of one event: published when it starts, each second while it lasts, and when it ends.
# The stamp is the end of the latest audio that was analysed.
std_msgs/Header header

uint32 id  # the same in every message about one event; counts from the node's start

uint8 TRANSIENT=0   # a sound that began while the robot was listening
uint8 PERSISTENT=1  # a known position that sounds different from earlier visits
uint8 kind

builtin_interfaces/Time start
float32 duration    # seconds so far
bool ended          # true in the last message about this event
float32 level_dbfs  # the highest level so far
float32 surprise    # the highest surprise so far

int32 region -1
string name

# Where the robot was at the start. frame_id is empty if there was no pose.
string frame_id
float64 x
float64 y
