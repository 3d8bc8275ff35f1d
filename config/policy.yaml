# A speed policy: the lowest limit that applies wins. This is not a safety device.
# A limit is a percentage of the top speed (60%), a speed (0.3 m/s), or none.
#
# Nav2's stock progress checker aborts unless the robot moves 0.5 m in 10 s, and a limit scales
# turning too. Before you go below 55%, raise the checker's movement_time_allowance.

regions:          # by region name
  ward: 60%
  corridor: none

footsteps: 55%    # someone is walking within earshot
speech: 65%       # someone is talking within earshot
surprise: 70%     # for the duration of an acoustic event
unnamed: 80%      # a region that is not listed above
unknown: 60%      # an unrecognised or unreviewed region, or a label of low confidence
deaf: 55%         # no audio, muted, or stale input

hold_seconds: 3   # a limit remains this long after its cause has ended

# The controller's top speed. Required for any limit in m/s, here or from Nav2.
# max_speed: 0.5 m/s
