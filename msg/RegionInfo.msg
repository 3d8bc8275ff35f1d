# One region of the catalog.
int32 id
string name
uint32 visits
float64 seconds   # time spent here
int32[] absorbed  # ids that were merged into this one
