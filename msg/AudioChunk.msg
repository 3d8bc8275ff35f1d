# A piece of an audio stream. The stamp is when its first sample was heard.
# A message with no samples is only a sign of life.
std_msgs/Header header

uint32 sample_rate  # Hz
uint16 channels 1

# Frames since the stream began, lost ones included. A jump means that audio was lost.
uint64 index

# The microphone is muted on request. The message then holds no samples.
bool muted

# Interleaved, with full scale at 1.
float32[] samples

# A player sent this. Nodes wait for each other rather than shed it, and save nothing from it.
bool replayed

# A player's odometry since its last message, in m/s. On a topic of its own it could be overtaken.
int64[] speed_stamps_ns
float64[] speeds
