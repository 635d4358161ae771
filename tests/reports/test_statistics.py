import numpy as np
import pytest
from scipy import stats

from rlrun.stats.aggregates import (
    chance_to_exceed,
    interquartile_mean,
    performance_profile,
    probability_of_improvement,
)
from rlrun.stats.intervals import (
    UNLIMITED,
    iqm_bounds,
    iqm_interval95,
    mean_interval95,
    paired_difference,
    share_interval95,
    wins_clearly,
)

TRIALS = 1500


def coverage(truth, interval_of):
    rng = np.random.default_rng(0)
    intervals = np.array([interval_of(rng) for _ in range(TRIALS)])
    assert (intervals[:, 0] < intervals[:, 1]).all()
    return ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).mean()


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 10])
def test_the_interval_over_seeds_covers_normal_scores(seeds):
    assert coverage(7, lambda rng: iqm_interval95([rng.normal(7, 2, seeds)])) >= 0.92


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
@pytest.mark.parametrize(
    "tasks", [((-1, 1), (1, 1)), ((0, 1), (0, 4), (0, 0.2)), [(at, 1) for at in range(-3, 4)]]
)
def test_the_interval_over_tasks_covers_normal_scores(seeds, tasks):
    assert coverage(0, lambda rng: iqm_interval95([rng.normal(*each, seeds) for each in tasks])) >= 0.92


@pytest.mark.parametrize("prize", [1, 100])
def test_the_interval_over_16_episodes_covers_every_success_rate(prize):
    limits = UNLIMITED if prize == 1 else (0, prize)
    intervals = np.array([mean_interval95([prize] * wins + [0] * (16 - wins), limits) for wins in range(17)])
    assert (intervals[:, 0] < intervals[:, 1]).all()
    for rate in np.arange(0.05, 0.951, 0.01):
        covers = (intervals[:, 0] <= rate * prize) & (rate * prize <= intervals[:, 1])
        assert stats.binom.pmf(range(17), 16, rate) @ covers >= 0.92, rate


@pytest.mark.parametrize("episodes", [2, 16])
def test_the_interval_over_episodes_covers_normal_scores(episodes):
    assert 0.92 <= coverage(-3, lambda rng: mean_interval95(rng.normal(-3, 9, episodes))) <= 0.98


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
@pytest.mark.parametrize("other_seeds", [1, 3])
def test_a_paired_difference_covers_the_spread_of_seeds_and_of_episodes(seeds, other_seeds):
    def interval(rng):
        difficulty = rng.normal(0, 50, 16)
        first = (
            difficulty
            + 2
            + rng.normal(0, 1, (seeds, 1))
            + rng.normal(0, 1, 16)
            + rng.normal(0, 1, (seeds, 16))
        )
        second = difficulty + rng.normal(0, other_seeds > 1, (other_seeds, 1))
        return paired_difference(first, second)[1]

    assert coverage(2, interval) >= 0.92


@pytest.mark.parametrize("rates", [(0.95, 0.05), (0.95, 0.9), (0.5, 0.5), (0.05, 0.05), (0.7, 0.2)])
@pytest.mark.parametrize(("prize", "seeds"), [(1, 1), (100, 10)])
def test_a_paired_difference_covers_success_rates(rates, prize, seeds):
    def interval(rng):
        wins = (rng.random((count, 16)) < rate for count, rate in zip((seeds, 1), rates, strict=True))
        return paired_difference(*(each * float(prize) for each in wins))[1]

    assert coverage(prize * (rates[0] - rates[1]), interval) >= 0.92


def test_the_intervals_are_scipys():
    values = np.random.default_rng(0).exponential(size=11)
    students = stats.t.interval(0.95, 10, values.mean(), stats.sem(values))
    assert mean_interval95(values) == pytest.approx(students)
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25))
    assert share_interval95(3 / 16, 16) == pytest.approx(stats.binomtest(3, 16).proportion_ci())
    # Yuen's test against a constant is Tukey and McLaughlin's.
    values = np.linspace(0, 1, 11)
    yuens = stats.ttest_ind(values, np.zeros(11), trim=0.25, equal_var=False).confidence_interval()
    assert iqm_interval95([values]) == pytest.approx(yuens)


def test_only_known_limits_cut_an_interval():
    assert mean_interval95([-20, -10, -1])[1] > 0
    assert mean_interval95([-20, -10, -1], (-21, 21))[0] == -21
    assert mean_interval95([1] * 16) == pytest.approx([0.794, 1], abs=1e-3)


@pytest.mark.parametrize("scores", [[500] * 3, [0, 500, 500, 500, 500], [0.1] * 7, [0, 0]])
def test_equal_scores_give_no_interval_of_zero_width(scores):
    for low, high in (mean_interval95(scores), iqm_interval95([np.array(scores, float)])):
        assert high - low > 0.01


def test_a_failed_seed_widens_the_interval_however_close_the_others_lie():
    for scores in ([20, 499.9, 500, 500, 500], [0] + [0.3] * 9):
        low, high = iqm_bounds(np.array(scores))
        assert high - low > 0.3 * max(scores)


def test_one_seed_has_no_interval():
    assert iqm_interval95([np.ones(1)]) is iqm_interval95([np.arange(5.0), np.ones(1)]) is None


def test_winning_every_episode_is_clear_however_uneven_the_wins():
    gaps = np.append(np.ones(15), 1000)
    assert wins_clearly(gaps) and not wins_clearly(gaps[-4:])


def test_the_chance_to_exceed_is_mann_and_whitneys():
    first, second = np.random.default_rng(0).integers(4, size=(2, 9))
    assert chance_to_exceed(first, second[:7]) == pytest.approx(
        stats.mannwhitneyu(first, second[:7]).statistic / 63
    )


def test_the_aggregates_over_games_are_rliables():
    """The figures are rliable 1.2.0's for these [runs, games] scores."""
    rng = np.random.default_rng(0)
    first, second = (
        list(rng.exponential(size=(5, 6)).round(1).T),
        list(rng.exponential(0.7, (4, 6)).round(1).T),
    )
    assert interquartile_mean(np.concatenate(first)) == pytest.approx(0.8625)

    def profile(strata):
        return performance_profile(strata, np.array([0.2, 0.5, 1]))

    assert 30 * profile(first) == pytest.approx([24, 19, 11])
    assert probability_of_improvement(first + second) == pytest.approx(0.5958333)
