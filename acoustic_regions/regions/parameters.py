"""The tuned values of the region model. A block is 0.46 s, and a document is two blocks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelParameters:
    """Values that were tuned on simulated drives. Users set `RegionSettings` instead."""

    # The sampler.
    window_documents: int = 64
    """A document settles, and leaves the window, when this many later ones have arrived."""
    recent_blocks: int = 12
    """Each sweep covers this many of the newest blocks."""
    older_blocks: int = 12
    """Each sweep also covers this many older blocks, cycling through the window."""
    alpha: float = 0.15
    """Eq. 4's Dirichlet prior on each region, in words."""
    passing_alpha: float = 0.05
    """The same for the background topic of passing sounds."""
    speech_alpha: float = 0.015
    """The same for the background topic of speech."""
    link: float = 0.88
    """In Eq. 5, a neighbor's counts are multiplied by this for each block of distance."""
    initial_link: float = 0.6
    """The same for the newest blocks, until the probability of a boundary there is known."""
    boundary_exponent: float = 3.0
    """A link is also multiplied by the probability of no boundary, raised to this power."""
    live_decay: float = 0.55
    """A further factor on each link in the live Eq. 7, which favours the newest blocks."""
    degrees_of_freedom: float = 20.0
    """Of a word's Student's t likelihood. Lower values give heavier tails."""
    tail_exponent: int = 12
    """Replaces the t density's exponent of (degrees + word size) / 2, to temper the likelihood."""
    variance_prior_blocks: float = 20.0
    """Weight of the prior that a topic's variance is the same in all directions."""
    mean_prior: float = 0.7
    """Over the variance between topics, the weight of the prior that a topic is average."""
    passing_variance: float = 1.0
    """The passing topic's variance, as a multiple of the total over all the robot's regions."""
    max_topic_blocks: float = 1200.0
    """A topic's statistics are scaled down to this weight, so that it follows a slow drift."""

    # Adaptation to the robot.
    adaptation: float = 0.75
    """The largest weight of the robot's own within-region covariance in the whitening."""
    adaptation_blocks: float = 100.0
    """The number of blocks at which that weight reaches half its largest value."""
    speed_ridge: float = 5.0
    """Ridge penalty of the regression of the features on the speed."""

    # Births and merges. Thresholds are log odds.
    birth_threshold: float = 0.0
    long_birth_bonus: float = 0.95
    """Added for segments of over two seconds: a missed birth mixes two places in one topic."""
    novelty_weight: float = 1.4
    """Added to the odds of a birth if all recent visits were to new regions; subtracted if none."""
    novelty_rate: float = 0.45
    """The weight of the latest visit in that running mean."""
    parked_weight: float = 4.0
    """Subtracted if the robot is not known to move, and has long been in one region."""
    parked_regions: float = 15.0
    """That time constant, in units of `region_seconds`."""
    merge_threshold: float = 0.9
    """For a topic whose words are all in the window, where a birth can undo the merge."""
    settled_merge_threshold: float = 1.3
    """For a topic with settled words. The log of its number of visits is added."""
    min_topic_blocks: float = 7.0
    """A new topic that stops gaining words below this size is dissolved."""

    # The pose.
    spatial_words: float = 100.0
    """The total count that earlier documents at the same position add to Eq. 5."""
    spatial_radius_metres: float = 0.6
    pose_distrust_documents: int = 45
    """After a jump, the pose is ignored for this long, or until the sound agrees with it."""


DEFAULT_PARAMETERS = ModelParameters()
