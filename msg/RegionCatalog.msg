# Every region that the model knows. Transient-local, and published on change.
std_msgs/Header header

string model_uuid  # ids mean something only within one model
bool frozen
RegionInfo[] regions
