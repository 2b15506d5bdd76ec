"""The baseline of repeat purchases is fitted properly, or beating it would say nothing."""

import numpy as np

from benchmarks.baselines import lifetimes


def test_bg_nbd_recovers_the_customers_that_it_describes():
    random, count = np.random.default_rng(0), 20_000
    r, alpha, a, b = truth = 0.6, 4.0, 0.8, 2.5
    rates, age = random.gamma(r, 1 / alpha, count), random.uniform(27, 39, count)
    times = (random.exponential(size=(count, 120)) / rates[:, None]).cumsum(axis=1)
    times[np.arange(120) >= random.geometric(random.beta(a, b, count))[:, None]] = np.inf
    seen = times < age[:, None]
    histories = seen.sum(axis=1), np.where(seen, times, 0).max(axis=1), age
    found = lifetimes.fit(*histories)
    np.testing.assert_allclose(found, truth, rtol=0.12)
    later, expected = (
        (~seen & (times < age[:, None] + 13)).sum(axis=1),
        lifetimes.expected(found, 13, *histories),
    )
    for some in (histories[0] == 0, histories[0] > 3):
        np.testing.assert_allclose(expected[some].mean(), later[some].mean(), rtol=0.08)
