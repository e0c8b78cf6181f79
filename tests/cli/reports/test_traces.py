import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from earshot.cli.reports.traces import MAX_COLUMNS, Trace


@settings(max_examples=20)
@given(st.integers(1, 20_000), st.integers(50, 5000))
def test_each_column_is_the_peak_of_the_time_that_it_covers(count, size):
    values = np.random.default_rng(0).standard_normal(count).astype(np.float32)
    trace = Trace(1, rows_per_second=1)
    for start in range(0, count, size):
        trace.add_rows(values[start : start + size])
    assert min(count, MAX_COLUMNS // 2) <= len(trace.columns) <= MAX_COLUMNS
    starts = trace.edges_s[:-1].astype(int)
    np.testing.assert_array_equal(trace.columns[:, 0], np.maximum.reduceat(values, starts))
