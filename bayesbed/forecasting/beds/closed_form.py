"""The posterior of the beds' habits, in closed form.

    rate[site]          ~ Beta(mean: that of all the sites, worth RATE_WORTH periods)
    p[site, situation]  ~ Beta(mean: 1 − (1 − rate[site])^lift[situation], worth SITUATION_WORTH periods)
    w[site]             ~ N(w of all the sites, WEIGHT_SD²),      that ~ N(PRIOR_WEIGHTS, POOLED_WEIGHT_SD²)
    σ[site]²            ~ inverse gamma(centre: that of all the sites, worth NOISE_WORTH moves)
    r[site]             ~ Gamma(mean: that of all the sites, worth RUN_OUT_WORTH moves), up to 1

What the sites share is taken at its estimate, and each site's parameters are conjugate given that. A Student-t move is
a normal one whose precision is unknown, and that is taken at its expectation.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy import ndarray
from scipy import special

from bayesbed.core.beds import HABITS, NO_ROOM, NOISE_DF, SITUATIONS, Habits
from bayesbed.forecasting.beds.ceiling import ceiling_chance
from bayesbed.forecasting.beds.record import BedRecord

RATE_WORTH = 1.0
SITUATION_WORTH = 1.5
PRIOR_LIFTS = np.array([1.0, 1.0, 1.0, 1.0, 3.0])  # being pressed is a reason to open beds
LIFT_WORTH = 2.0  # moves
PRIOR_WEIGHTS = np.array([0.1, 0.05, 0.2, 0.1, 0.5])
POOLED_WEIGHT_SD = 0.3
WEIGHT_SD = 0.3
NOISE_WORTH = 2.0
PRIOR_NOISE = 0.15  # times the fourth root of the beds: about a third of their square root, in beds, when few are free
PRIOR_RUN_OUT = 0.25  # beds are mostly opened so that some are free
RUN_OUT_WORTH = 0.3  # moves
_ROUNDS = 6
_LEAST_NOISE = 1e-3


class Moves(NamedTuple):
    """The posterior of where a move takes the beds."""

    weights: Float[ndarray, "site habit"]
    noise: Float[ndarray, " site"]
    pooled_weights: Float[ndarray, " habit"]
    prior_noise: Float[ndarray, " site"]


def fit_habits(record: BedRecord) -> Habits:
    moves = fit_moves(record)
    return Habits(
        move_chances(record),
        _as_a_mean(moves.weights),
        moves.noise,
        run_out_chance(record, moves),
        ceiling_chance(record),
    )


def move_counts(record: BedRecord) -> tuple[Float[ndarray, "site situation"], Float[ndarray, "site situation"]]:
    """The discounted numbers of moves and of periods."""
    weights = [record.weight * (record.situation == index) for index in range(len(SITUATIONS))]
    return np.stack([(one * record.moved).sum(1) for one in weights], 1), np.stack([one.sum(1) for one in weights], 1)


def prior_move_chances(record: BedRecord) -> Float[ndarray, "site situation"]:
    """Where no site's beds have ever moved, they are zero."""
    moves, periods = move_counts(record)
    pooled = moves.sum() / max(periods.sum(), 1)
    rate = (moves.sum(1) + RATE_WORTH * pooled) / (periods.sum(1) + RATE_WORTH)
    lift = (moves.sum(0) + LIFT_WORTH * PRIOR_LIFTS) / (rate @ periods + LIFT_WORTH)
    return 1 - (1 - rate[:, None]) ** lift


def move_chances(record: BedRecord) -> Float[ndarray, "site situation"]:
    moves, periods = move_counts(record)
    return (moves + SITUATION_WORTH * prior_move_chances(record)) / (periods + SITUATION_WORTH)


def fit_moves(record: BedRecord) -> Moves:
    """By expectation and maximisation, from the priors' centres."""
    weight = record.weight * record.moved
    size = np.nan_to_num(record.start.usual_beds).clip(1) ** 0.25
    identity = np.eye(len(HABITS))
    weights = np.tile(PRIOR_WEIGHTS, (len(size), 1))
    noise = prior_noise = PRIOR_NOISE * size
    count = weight.sum(1)
    for _ in range(_ROUNDS):
        errors = record.change - (record.pulls @ weights[..., None])[..., 0]
        precision = weight * (NOISE_DF + 1) / (NOISE_DF + (errors / noise[:, None]) ** 2)
        squares = (precision * errors**2).sum(1)
        noise = np.sqrt((squares + NOISE_WORTH * prior_noise**2) / (count + NOISE_WORTH)).clip(_LEAST_NOISE)
        known = count / (count + NOISE_WORTH)
        prior_noise = size * np.exp((known @ np.log(noise / size) + np.log(PRIOR_NOISE)) / (known.sum() + 1))

        weighted = (record.pulls * (precision / noise[:, None] ** 2)[..., None]).swapaxes(1, 2)
        information = weighted @ record.pulls
        evidence = weighted @ record.change[..., None]
        covariance = np.linalg.inv(information + identity / WEIGHT_SD**2)
        # With each site's weights integrated out, its moves say this much about the pooled ones.
        pooled = np.linalg.solve(
            (covariance @ information).sum(0) / WEIGHT_SD**2 + identity / POOLED_WEIGHT_SD**2,
            (covariance @ evidence).sum(0)[:, 0] / WEIGHT_SD**2 + PRIOR_WEIGHTS / POOLED_WEIGHT_SD**2,
        )
        weights = (covariance @ (evidence + pooled[:, None] / WEIGHT_SD**2))[..., 0]
    return Moves(weights, noise, pooled, prior_noise)


def run_out_chance(record: BedRecord, moves: Moves) -> Float[ndarray, " site"]:
    """The moves that left no bed free, over those that the Student-t alone expects to have."""
    weight = record.weight * record.moved
    middle = record.kept + (record.pulls @ moves.weights[..., None])[..., 0]
    expected = (weight * special.stdtr(NOISE_DF, (NO_ROOM - middle) / moves.noise[:, None])).sum(1)
    happened = (weight * (record.kept + record.change < NO_ROOM)).sum(1)
    pooled = (happened.sum() + RUN_OUT_WORTH * PRIOR_RUN_OUT) / (expected.sum() + RUN_OUT_WORTH)
    return ((happened + RUN_OUT_WORTH * pooled) / (expected + RUN_OUT_WORTH)).clip(max=1)


def _as_a_mean(weights: Float[ndarray, "site habit"]) -> Float[ndarray, "site habit"]:
    """Weights that are negative, or sum to more than one, would let a long path run away."""
    positive = weights.clip(0)
    positive[:, :-1] /= positive[:, :-1].sum(1, keepdims=True).clip(1)
    return positive
