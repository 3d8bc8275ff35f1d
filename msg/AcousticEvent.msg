# Surprise crossed its threshold: one message for each event.
# The stamp is the end of the audio in which it did.
std_msgs/Header header

int32 region -1
string name
float32 surprise
