"""A quick simulation-based calibration. benchmarks/calibration.py runs it at length."""

import pytest

from benchmarks import meta_calibration
from benchmarks.calibration import closed_form_ranks, nuts_ranks, uniformity


@pytest.mark.parametrize("g", [4.0, "hyper-g"])
def test_closed_form_ranks_are_uniform(g):
    assert uniformity(closed_form_ranks(g, 150)).min() > 0.002


def test_nuts_ranks_are_uniform():
    assert uniformity(nuts_ranks(4.0, 60)).min() > 0.002


def test_the_check_notices_a_wrong_prior():
    assert uniformity(closed_form_ranks(50.0, 150, assumed=0.5)).min() < 1e-6


def test_the_meta_models_closed_form_is_calibrated_given_its_noise():
    design = meta_calibration.Design.simulated()
    assert uniformity(design.closed_form_ranks(150)).min() > 0.002
    assert uniformity(design.closed_form_ranks(150, assumed={"sigma": 0.2})).min() < 1e-6
