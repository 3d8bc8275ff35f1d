# Whether someone is walking within earshot.
# The stamp is the end of the audio that it describes.
std_msgs/Header header

bool hearing     # false while deaf or muted: then nothing is known about walkers
bool detected
float32 score    # 0 to 1
float32 cadence  # steps a second, or 0 while nobody is walking
builtin_interfaces/Time last_step  # zero until a step has been heard
