import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.export.report.traces import COLUMN_COUNT, ColumnMaxima


@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=50), st.integers(1, 5))
def test_each_column_holds_its_maximum_for_any_duration(times, batch_count):
    times = np.sort(times)
    values = np.random.default_rng(0).random((len(times), 1), np.float32)
    maxima = ColumnMaxima(1, 10)
    for indices in np.array_split(np.arange(len(times)), batch_count):
        maxima.add_values(times[indices], values[indices])
    columns = maxima.get_columns(times[-1] + 1)
    expected = np.full(columns.shape, np.nan, np.float32)
    np.fmax.at(expected, times // maxima.column_samples, values)
    assert len(columns) <= COLUMN_COUNT
    np.testing.assert_array_equal(columns, expected)
