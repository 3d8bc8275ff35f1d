# Every setting at its default. Each node takes its own from here, and a misspelt name is an error.
# `acoustic-regions label --params-file` reads the same file.
/**:
  ros__parameters:
    ## Selection of the microphone.
    # The sound device's name, a part of it, or its number. Empty: the system's default.
    device: ""

    ## The source of live audio, and whether it is published.
    # A topic to take audio from, in place of a sound device.
    audio_topic: ""
    # Publish `audio`, including speech. Unset: off in `pipeline`, on in `microphone`.
    # publish_audio: false

    ## Settings that apply to every source.
    # Channels to average, counted from 0, as in '0' or '1,2'. Empty: the first active one.
    channels: ""
    # Encoding, sample rate and channel count of a topic that does not announce them, as in 's16le:16000:1'.
    audio_format: ""

    ## The input and the pacing of a replay.
    # A file or a bag to replay, in place of live audio.
    input: ""
    # Replay speed as a multiple of real time. 0: unlimited.
    speed: 1.0
    # Subscribers that a replay waits for before it starts.
    wait_for_subscribers: 0

    ## Selection of a bag's topics.
    # A bag's audio topic. Empty: the only one.
    topic: ""
    # The odometry topic. Empty: `odom`, or a bag's only odometry topic.
    odom_topic: ""

    ## The model's directory, and how often the model is saved.
    # Directory of a saved model, or an empty one. Empty: the robot's own, under ROS_HOME.
    model: ""
    # Time between saves. New regions and names are saved at once.
    save_seconds: 300.0

    ## The lag at which live audio is shed.
    # Live audio that waits longer is shed.
    max_lag_seconds: 2.0

    ## How regions are discovered.
    # About how long the robot stays in a region.
    region_seconds: 30.0
    # Documents on each side that share a topic mixture (g).
    neighborhood: 3
    # Gibbs sweeps of the window after each document.
    sweeps: 2
    # Regions kept. The least recent unnamed one is evicted.
    max_regions: 64
    # Surprise at which an event is published.
    event_threshold: 4.0
    # Recognise known regions and learn nothing.
    frozen: false
    # Seed of the sampler.
    seed: 0

    ## Whether the audio around each event is saved, and how much disk space it may use.
    # Directory for a WAV file of each event, which may hold speech. Empty: save no audio.
    event_clip_directory: ""
    # Length of a clip, which is centred on the time of the event's report.
    event_clip_seconds: 8.0
    # Total size of the clips. The oldest are deleted to stay within it.
    event_clip_megabytes: 100.0

    ## The frames and the resolution of the map.
    # The frame whose origin is the same in every run.
    map_frame: "map"
    # The robot's frame in TF.
    base_frame: "base_link"
    # Side of a cell of a new map.
    cell_metres: 0.5
    # Radius within which a label counts.
    radius_metres: 1.0

    ## The footstep detector's threshold and model.
    # Score at which a detection starts. Lower values raise recall and false alarms.
    footstep_threshold: 0.5
    # A file from `train-footsteps`. Empty: the shipped model.
    footstep_model: ""

    ## How readily speech is reported.
    # Score at which someone is talking. Lower values miss less and raise more false alarms.
    speech_threshold: 0.5

    ## Settings of the speed governor. The limits are in the policy file.
    # Path of the speed policy, a YAML file.
    policy: ""
    # Input older than this counts as deaf.
    stale_seconds: 2.5
    # Simulated time comes from a simulator, not from a replay.
    simulator: false
