# One document: the quantised MFCC words of about a second of audio.
# The stamp is the end of that audio.
std_msgs/Header header

# Equal in a message that holds no document and only gives the status.
uint64 start  # index of the first sample, at 16 kHz
uint64 end    # index of the sample after the last

# As in AcousticRegion: OK while audio arrives, or else why none does.
uint8 STARTING=0
uint8 OK=1
uint8 DEAF=3
uint8 MUTED=4
uint8 status 1

string vocabulary  # fingerprint of the vocabulary that the words come from
uint16 words_per_frame
uint16[] words     # frame after frame; empty for digital silence

float64 speed -1.0  # the robot's mean speed in m/s, or -1 with no odometry
bool replayed       # as in AudioChunk
