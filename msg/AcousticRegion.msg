# Where the robot is, by ear. Published about once a second, also while deaf.
# The stamp is the end of the audio that it describes.
std_msgs/Header header

uint8 STARTING=0      # not enough audio yet
uint8 OK=1
uint8 UNRECOGNISED=2  # a place that the model has not heard, and may not learn
uint8 DEAF=3          # no audio, or only digital silence
uint8 MUTED=4
uint8 status

int32 region -1     # -1 unless the status is OK; an id is never reused
string name         # empty until someone names the region
uint32 visit        # 1 the first time here
float32 confidence  # 0 to 1: the chance that the region is right
float32 surprise    # how unlike this place the last second was

# The likeliest few regions, likeliest first, for fusing with other sensors.
int32[] candidates
float32[] probabilities
