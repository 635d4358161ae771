import numpy as np
import pytest
from scipy import stats

from rlrun.core.statistics import bootstrap_interval95, chance_to_exceed, interquartile_mean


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
