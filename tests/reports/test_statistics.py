import numpy as np
import pytest
from scipy import stats

from rlrun.core.statistics import (
    bootstrap_interval95,
    chance_to_exceed,
    interquartile_mean,
    mean_interval95,
    performance_profile,
    probability_of_improvement,
)


def pooled_iqm(*samples, axis):
    return stats.trim_mean(np.concatenate(samples, axis), 0.25, axis)


@pytest.mark.parametrize("sizes", [[2], [3], [5], [10], [33], [3, 3], [5, 8, 4]], ids=str)
def test_the_iqm_and_its_interval_are_scipys(sizes):
    rng = np.random.default_rng(sum(sizes))
    strata = [rng.exponential(size=size) + 3 * place for place, size in enumerate(sizes)]
    assert interquartile_mean(np.concatenate(strata)) == pytest.approx(pooled_iqm(*strata, axis=0), rel=1e-12)
    for seed, tolerance in ((0, 1e-12), (1, 0.1)):  # the same draws, and others
        theirs = stats.bootstrap(strata, pooled_iqm, n_resamples=10_000, method="percentile", rng=seed)
        low, high = theirs.confidence_interval
        assert bootstrap_interval95(strata) == pytest.approx([low, high], abs=tolerance * (high - low))


def test_one_seed_has_no_interval():
    assert bootstrap_interval95([np.ones(1)]) is bootstrap_interval95([np.arange(5.0), np.ones(1)]) is None


def test_the_chance_to_exceed_is_mann_and_whitneys():
    first, second = np.random.default_rng(0).integers(4, size=(2, 9))
    assert chance_to_exceed(first, second[:7]) == pytest.approx(
        stats.mannwhitneyu(first, second[:7]).statistic / 63
    )


@pytest.mark.parametrize(
    ("values", "low", "high"),
    [
        ([0, 0, 1, 7], 0, None),  # deaths
        ([1, 1, 0], 0, 1),  # successes
        ([-3, -0.5, -9], None, 0),  # costs
        ([21] * 7 + [-4], None, 21),  # Pong
        ([-3, 5, 4], None, None),
        ([410, 400, 395], None, None),
    ],
)
def test_an_interval_stays_inside_what_is_possible(values, low, high):
    students = stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values))
    wanted = [own if limit is None else limit for own, limit in zip(students, (low, high), strict=True)]
    assert mean_interval95(values) == pytest.approx(wanted, rel=1e-5)


def test_the_aggregates_over_games_are_rliables():
    """The figures are rliable 1.2.0's for these [runs, games] scores. Its intervals come from other draws."""
    rng = np.random.default_rng(0)
    first, second = (
        list(rng.exponential(size=(5, 6)).round(1).T),
        list(rng.exponential(0.7, (4, 6)).round(1).T),
    )
    assert interquartile_mean(np.concatenate(first)) == pytest.approx(0.8625)
    assert bootstrap_interval95(first) == pytest.approx([0.544, 1.25], abs=0.02)

    def profile(strata):
        return performance_profile(strata, np.array([0.2, 0.5, 1]))

    assert 30 * profile(first) == pytest.approx([24, 19, 11])
    np.testing.assert_allclose(30 * bootstrap_interval95(first, 2000, profile), [[20, 14, 6], [28, 23, 16]])
    assert probability_of_improvement(first + second) == pytest.approx(0.5958333)
    bounds = bootstrap_interval95(first + second, 2000, probability_of_improvement)
    assert bounds == pytest.approx([0.433, 0.754], abs=0.03)
