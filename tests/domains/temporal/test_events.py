import numpy as np
import pytest

from hopstack.domains.temporal.events import Events


@pytest.mark.parametrize("span", [3.0, np.inf])
def test_running_sums_are_those_of_a_plain_loop(span):
    random = np.random.default_rng(0)
    nodes, times = random.integers(6, size=80), random.integers(20, size=80).astype(float)
    values, events = random.normal(size=(80, 2)).astype(np.float32), Events.of(nodes, times)
    by_moment = np.column_stack([events.by_moment(each) for each in values[events.order].T])
    sums = events.running(by_moment, span)[events.moments]
    asked, dates = np.repeat(np.arange(-1, 7), 22), np.tile(np.arange(22.0), 8)
    for node, date, last in zip(asked, dates, events.last_before(asked, dates), strict=True):
        seen = (nodes == node) & (times < date)
        assert (last >= 0) == seen.any()
        if seen.any():
            weights = np.exp((times[seen] - times[seen].max()) / span)
            np.testing.assert_allclose(sums[last], weights @ values[seen], atol=1e-5)
