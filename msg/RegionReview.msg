# The regions that a person has reviewed. Transient-local, and published on change.
# Only a confident label of a reviewed region is evidence that a speed limit may be lifted.
std_msgs/Header header

string model_uuid  # as in RegionCatalog
int32[] reviewed   # region ids
