import math

import pytest

from acoustic_regions.common.errors import ModelError
from acoustic_regions.navigation.speed.limit import Limit
from acoustic_regions.navigation.speed.limit_record import LimitRecord


def test_record_round_trips_and_an_invalid_limit_is_refused(tmp_path):
    path, record = tmp_path / "limit.npz", LimitRecord(Limit(0.25, False), Limit(20), "ward")
    record.save(path)
    assert LimitRecord.load(path) == record
    LimitRecord(Limit(math.nan)).save(path)
    with pytest.raises(ModelError, match="damaged"):
        LimitRecord.load(path)
