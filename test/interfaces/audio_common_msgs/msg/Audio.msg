# Its own package calls these two types AudioData and AudioInfo, which are taken here.
TypedData audio_data
TypedInfo info
