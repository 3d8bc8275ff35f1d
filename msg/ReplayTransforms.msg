# A player's TF and odometry poses, for a topic_model that runs in another process.
# Each message precedes the audio that it covers. A replayed document is labelled only after the
# message that covers its last sample, so its position does not depend on the order of arrival.

# The player has now sent every transform that precedes the audio before this sample index.
# A replay starts with an empty message in which it is 0.
uint64 end_index

# One element for each transform, in the order of the bag.
int64[] stamps_ns
string[] parents
string[] children
string[] sources  # "tf", "tf_static" or "odometry"

# Seven elements for each transform: translation x, y, z, then rotation x, y, z, w.
float64[] poses
