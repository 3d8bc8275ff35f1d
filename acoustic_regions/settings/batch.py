"""Settings of the paper's batch method."""

from dataclasses import dataclass

from acoustic_regions.settings.declare import Settings, declare_setting


@dataclass(frozen=True)
class BatchSettings(Settings):
    """With --batch, the paper's method, which also takes --neighborhood and --seed."""

    topics: int = declare_setting(8, "How many regions there are (K).", (1, 256))
    document_seconds: float = declare_setting(20.0, "Audio in each document.", (0.5, 3600))
    batch_sweeps: int = declare_setting(200, "Gibbs sweeps of the whole recording.", (1, 100_000))
