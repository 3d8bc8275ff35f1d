"""Convert the stored regions of earlier format versions to the current one."""

import numpy as np

from acoustic_regions.common.storage import Snapshot
from acoustic_regions.regions.whitening import SPEED_COLUMNS
from acoustic_regions.words.features import BROAD_BANDS

# Format 1 stored the floors' means only. This is a typical variance.
_FLOOR_VARIANCE_DB2 = 4.0


def migrate_regions(snapshot: Snapshot) -> Snapshot:
    """Return `snapshot` in the current format, or raise a `ValueError` if it is damaged.

    A format-1 topic has the mean and scatter of its timbre, with the motor subtracted, so it
    becomes a topic that was learned at rest. Its word counts add nothing to those moments.
    """
    if snapshot.format_version > 1:
        return snapshot
    blocks = snapshot.get_array("blocks", np.float64, None)
    centres = snapshot.get_array("centres", np.float64, len(blocks), None)
    size = centres.shape[1]
    floors_db = snapshot.get_array("floors_db", np.float64, len(blocks), BROAD_BANDS)
    means = np.concatenate((centres, floors_db, np.zeros((len(blocks), SPEED_COLUMNS))), axis=1)
    scatters = np.zeros((*means.shape, means.shape[1]), np.float32)
    scatters[:, :size, :size] = snapshot.get_array("scatters", np.float64, len(blocks), size, size)
    bands = np.arange(size, size + BROAD_BANDS)
    scatters[:, bands, bands] = _FLOOR_VARIANCE_DB2 * blocks[:, None]
    arrays = {
        **snapshot.arrays,
        "means": means,
        "scatters": scatters,
        "spatial_cells": np.empty((0, 4)),
        "spatial_frame": np.empty(0, np.uint8),
    }
    return Snapshot(snapshot.fields, arrays)
