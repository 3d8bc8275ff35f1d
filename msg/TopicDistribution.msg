# The topic proportions behind one live label, largest first.
# The stamp is that of the AcousticRegion for the same audio.
std_msgs/Header header

int32[] regions    # region ids; background topics (passing sounds, speech) have ids below -1
float32[] weights  # one for each id; they sum to 1
