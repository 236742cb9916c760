"""Each interval must cover the truth in about 95% of simulated evaluations."""

import numpy as np
import pytest
from scipy import special

from solitaire_agents.evaluation.statistics import (
    difference_interval,
    group_interval,
    overall_difference_interval,
    overall_interval,
    wilson_interval,
)

TRIALS = 1000
LEAST_COVERAGE = 0.93  # Three standard errors below 95%.


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def play(rng, hardness, skill, seeds=1, seed_spread=0.0):
    """Wins of (seeds, deals) in a probit model, where a hard deal is hard for everyone."""
    skills = skill + seed_spread * rng.standard_normal((seeds, 1))
    return skills + rng.standard_normal((seeds, len(hardness))) > hardness


def true_rate(skill, deal_spread, seed_spread=0.0):
    return special.ndtr(skill / np.sqrt(1 + deal_spread**2 + seed_spread**2))


def test_wilson_matches_its_formula():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


@pytest.mark.parametrize("rate", [0.02, 0.45, 0.94])
def test_wilson_covers(rate):
    samples = np.random.default_rng(0).binomial(500, rate, 20_000)
    wins, times = np.unique(samples, return_counts=True)
    covers = [coverage([wilson_interval(count, 500)], rate) for count in wins.tolist()]
    assert LEAST_COVERAGE < np.average(covers, weights=times) < 0.97


@pytest.mark.parametrize(
    ("deals", "skills", "most"),
    [(500, (0.5, 0.0), 0.97), (30, (1.0, 0.0), 0.99), (200, (-5, -9), 1)],
)
def test_the_paired_interval_covers(deals, skills, most):
    rng = np.random.default_rng(0)
    intervals = []
    for _ in range(TRIALS):
        hardness = 2 * rng.standard_normal(deals)
        intervals.append(difference_interval(*(play(rng, hardness, skill) for skill in skills)))
    truth = true_rate(skills[0], 2) - true_rate(skills[1], 2)
    assert LEAST_COVERAGE < coverage(intervals, truth) <= most


def test_pairing_narrows_the_interval():
    rng = np.random.default_rng(0)
    hardness = 5 * rng.standard_normal(1000)
    first, second = play(rng, hardness, 0.5), play(rng, hardness, 0.0)
    unpaired = difference_interval(first, rng.permuted(second, axis=1))
    assert np.ptp(difference_interval(first, second)) < 0.6 * np.ptp(unpaired)


@pytest.mark.parametrize(("deals", "seed_spread"), [(2000, 0.5), (100, 0.0)])
def test_group_intervals_cover_whether_the_luck_is_in_the_seeds_or_the_deals(deals, seed_spread):
    rng = np.random.default_rng(0)
    rates, differences = [], []
    for _ in range(TRIALS):
        hardness = 3 * rng.standard_normal(deals)
        group = play(rng, hardness, 1.0, seeds=3, seed_spread=seed_spread)
        rates.append(group_interval(group))
        differences.append(difference_interval(group, play(rng, hardness, 0.0)))
    truth = true_rate(1.0, 3, seed_spread)
    assert coverage(rates, truth) > LEAST_COVERAGE
    assert coverage(differences, truth - 0.5) > LEAST_COVERAGE
    assert np.mean(np.ptp(rates, axis=1)) < 0.35


def test_three_seeds_often_miss_the_mean_if_one_seed_in_five_fails_to_learn():
    """The manual warns of this."""
    rng = np.random.default_rng(0)
    rates = 0.6 * (rng.random((200, 3, 1)) > 0.2)
    intervals = [group_interval(rng.random((3, 2000)) < rate) for rate in rates]
    assert 0.4 < coverage(intervals, 0.6 * 0.8) < 0.6


@pytest.mark.parametrize("shared_spread", [0.0, 0.3])
def test_overall_intervals_cover_even_if_a_bad_seed_is_bad_on_every_task(shared_spread):
    rng, skills, weights = np.random.default_rng(0), [0.5, -1.0, 0.0, 1.0], [0.2, 0.4, 0.3, 0.1]
    scores, differences = [], []
    for _ in range(TRIALS // 2):
        luck, hardness = shared_spread * rng.standard_normal((5, 1)), rng.standard_normal((4, 300))
        ours = [play(rng, hardness[task], skills[task] + luck, seeds=5) for task in range(4)]
        theirs = [play(rng, deals, 0.0) for deals in hardness]
        scores.append(overall_interval(ours, weights))
        differences.append(overall_difference_interval(ours, theirs, weights))
    truth = np.dot(weights, true_rate(np.array(skills), 1, shared_spread))
    assert LEAST_COVERAGE < coverage(scores, truth) < 1
    assert LEAST_COVERAGE < coverage(differences, truth - 0.5) < 1
