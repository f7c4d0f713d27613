"""The seasonal primitives against plain loops."""

import numpy as np
import pytest

from bayesbed.past.seasons import Profile, centred_mean, cycle_deviations, following_change, phase_sums

VALUES = np.random.default_rng(0).normal(size=(2, 40))
VALUES[0, [3, 17, 18]] = np.nan


@pytest.mark.parametrize("cycle", [7, np.where(np.arange(40) < 20, 6, 7)])
def test_phase_sums_follow_their_recursion(cycle):
    expected = np.nan_to_num(VALUES)
    for time, earlier in enumerate(np.arange(40) - cycle):
        if earlier >= 0:
            expected[:, time] += 0.8 * expected[:, earlier]
    np.testing.assert_allclose(phase_sums(VALUES, cycle, 0.8), expected)


@pytest.mark.parametrize(("width", "weights"), [(3, [1, 1, 1]), (4, [0.5, 1, 1, 1, 0.5])])
def test_a_centred_mean_passes_over_gaps(width, weights):
    sums, counts = (np.convolve(row, weights, "same") for row in (np.nan_to_num(VALUES[0]), np.isfinite(VALUES[0])))
    np.testing.assert_allclose(centred_mean(VALUES, width)[0], sums / counts)


def test_a_profile_gives_the_week_without_the_trend_and_only_once_it_is_known():
    week = np.array([3, 2, 2, 1, 0, -4, -4.0])
    values = (np.resize(week, 35) + 0.5 * np.arange(35))[None]
    profile = Profile(7, np.nan_to_num(cycle_deviations(values, 7, fewest=7)))
    ahead = np.arange(35, 42)
    np.testing.assert_allclose(profile.at(np.array(0), np.array(34), ahead), week, atol=1e-9)
    assert not profile.at(np.array(0), np.array(2), ahead).any()


@pytest.mark.parametrize(("weeks", "followed"), [(0, False), (2, False), (4, True)])
def test_a_new_rhythm_is_followed_once_it_has_outlasted_christmas_and_new_year(weeks, followed):
    deviations = np.random.default_rng(1).normal(size=(20, 140))
    deviations[:, 140 - 7 * weeks + 3 :: 7] -= 30
    effects = following_change(np.zeros(deviations.shape), deviations, 7)[:, -7:]
    assert effects.mean(0) == pytest.approx([0, 0, 0, -30 * followed, 0, 0, 0], abs=5)
