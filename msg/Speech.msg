# Whether someone is talking within earshot. It never holds what is said.
# The stamp is the end of the audio that it describes.
std_msgs/Header header

bool hearing   # false while deaf or muted: then nothing is known about speech
bool detected
float32 score  # 0 to 1
