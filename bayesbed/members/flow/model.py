"""Patient flow: who is in, how fast they leave, and how many will come. docs/planning.md has the equations.

A stay list says how long each patient has been in, and so gives a life table, in which a patient who is still in
counts as at risk and not as leaving. Admissions or discharges alone give one hazard for all.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.panel import STAYS_SO_FAR, Panel
from bayesbed.past.gaps import BySite, lagged, ratio, smooth
from bayesbed.past.history import History
from bayesbed.past.seasons import phase_sums

_HALF_LIVES = (0.25, 0.75, 2, 6, 18)  # of the rate of arrivals, as multiples of the calendar's `step_half_life`
_SLOWER = 4  # a hazard changes this many times more slowly than that rate
_LEAD = 3  # periods ahead, at which the half-lives are judged
_CYCLES_REMEMBERED = 52
_CYCLE_PRIOR = 100  # patients that a site's weekday pattern starts from, spread as at all the sites
_LIFE_TABLE_PRIOR = 30  # patient-periods that a site's hazard at each age starts from, likewise
_HAZARDS = (1e-4, 20)  # per period; flows that do not add up could give any number
_BISECTIONS = 30


class Flow(NamedTuple):
    """At each origin. A hazard is −log of the chance of still being in at the next count. NaN means no flow data."""

    present: Float[ndarray, "site origin age"]  # by the counts that they have been in for; the last class is open
    hazard: Float[ndarray, "site origin age"]
    first_hazard: Float[ndarray, "site origin"]  # between admission and the first count
    arrivals: Float[ndarray, "site origin horizon"]
    discharge_factor: Float[ndarray, "site origin horizon"]  # multiplies the hazards in each period
    dispersion: Float[ndarray, "site origin"]  # the variance of arrivals over their mean
    rate_variance: Float[ndarray, "site origin"]  # relative, of the estimate of their rate

    @classmethod
    def steady(cls, occupied: Float[ndarray, "site origin"], stay: float, horizon: int) -> Self:
        """Exponential stays with this mean in periods, and the arrivals that keep occupancy level (Little's law)."""
        ones = np.ones((*occupied.shape, horizon))
        hazard = ones[..., :1] / stay
        arrivals = occupied[..., None] / stay * ones
        dispersion, rate_variance = np.ones(occupied.shape), np.zeros(occupied.shape)
        return cls(
            occupied[..., None], hazard, _first_hazard(hazard[..., 0]), arrivals, ones, dispersion, rate_variance
        )

    def changed(
        self, arrivals: Float[ndarray, "site origin horizon"], stay: Float[ndarray, "site origin horizon"]
    ) -> Self:
        """With other arrivals, and another mean stay in periods, in each period ahead."""
        factors = np.stack([self.factor_for(stay[..., step]) for step in range(stay.shape[-1])], axis=-1)
        return self._replace(arrivals=arrivals, discharge_factor=self.discharge_factor * factors)

    def expected(self) -> Float[ndarray, "2 site origin horizon"]:
        """How many of today's patients will still be in, and how many who have yet to come will be."""
        patients = np.stack([self.present, np.zeros_like(self.present)])
        counts = np.empty((2, *self.arrivals.shape))
        for step in range(self.arrivals.shape[-1]):
            factor = self.discharge_factor[..., step]
            stayed = patients * np.exp(-self.hazard * factor[..., None])
            patients = np.concatenate([np.zeros_like(stayed[..., :1]), stayed[..., :-1]], axis=-1)
            patients[..., -1] += stayed[..., -1]
            patients[1, ..., 0] += self.arrivals[..., step] * np.exp(-self.first_hazard * factor)
            counts[..., step] = patients.sum(-1)
        return counts

    def mean_stay(self, factor: Float[ndarray, "site origin"] | float = 1.0) -> Float[ndarray, "site origin"]:
        """In periods: the number of counts at which an admitted patient is expected to be in.

            stay = exp(−first hazard) · Σₐ Sₐ,    Sₐ = exp(−Σ hazards at ages below a)

        The last age is open, so its term is the geometric sum Sₐ / (1 − exp(−hazardₐ)).
        """
        hazard = self.hazard * np.asarray(factor)[..., None]
        hazard_so_far = hazard.cumsum(-1) - hazard
        surviving = np.exp(-hazard_so_far)
        surviving[..., -1] /= -np.expm1(-hazard[..., -1])
        return np.exp(-self.first_hazard * factor) * surviving.sum(-1)

    def factor_for(self, stay: Float[ndarray, "site origin"]) -> Float[ndarray, "site origin"]:
        """The factor on every hazard that gives another mean stay."""
        log_factor = np.zeros_like(stay)
        for halving in range(_BISECTIONS):
            log_factor += np.sign(self.mean_stay(np.exp(log_factor)) - stay) * 2.0 ** (2 - halving)
        return np.exp(log_factor)


def has_flows(panel: Panel) -> bool:
    return panel.unit == "beds" and bool(np.isfinite(_admitted(panel, panel.values)).any())


def flow_at(history: History, origins: Int[ndarray, " origin"], horizon: int) -> Flow:
    """From the periods up to each origin."""
    panel = history.panel
    frequency = panel.calendar.frequency
    occupied = history.observed
    admitted = _admitted(panel, occupied)
    exposure = (lagged(occupied, 1) + occupied) / 2
    left = lagged(occupied, 1) + admitted - occupied  # what the counts imply, as reported discharges seldom add up

    cycle = frequency.cycles[0] if frequency.cycles else 1
    busy = _cycle(admitted, np.ones_like(admitted), cycle)
    discharging = _cycle(left.clip(0), exposure, cycle)
    targets = origins[:, None] + 1 + np.arange(horizon) % cycle
    half_lives = frequency.step_half_life * np.array(_HALF_LIVES)
    rates = np.array([_ratio_so_far(admitted, busy[:, : len(panel)], life) for life in half_lives])
    errors = np.array([(admitted - lagged(rate, _LEAD) * busy[:, : len(panel)]) ** 2 for rate in rates])
    errors /= lagged(rates[len(rates) // 2], _LEAD) + 0.5
    best = _least_so_far(errors, half_lives[-2])[origins]

    def chosen(by_half_life: Float[ndarray, "half_life site time"]) -> Float[ndarray, "site origin"]:
        return by_half_life[best, :, origins].T

    hazards = np.array([_ratio_so_far(left, exposure, _SLOWER * life) for life in half_lives])
    hazard = chosen(hazards).clip(*_HAZARDS)
    dispersion = np.fmax(chosen(np.array([smooth(error, half_lives[-2]) for error in errors])), 1)
    remembered = chosen(np.array([_sum_so_far(admitted, life) for life in half_lives]))
    flow = Flow(
        present=history.last[:, origins, None],
        hazard=hazard[..., None],
        first_hazard=_first_hazard(hazard),
        arrivals=chosen(rates)[..., None] * busy[:, targets],
        discharge_factor=discharging[:, targets],
        dispersion=dispersion,
        rate_variance=dispersion / (remembered + 1),
    )
    return _by_time_so_far(flow, panel, admitted, origins, half_lives[-1]) if STAYS_SO_FAR[0] in panel.extras else flow


def _by_time_so_far(
    flow: Flow, panel: Panel, admitted: BySite, origins: Int[ndarray, " origin"], half_life: float
) -> Flow:
    """With the shape of the life table, and the mean stay that the flow already has."""
    present = np.array([panel.extra(name, len(panel)) for name in STAYS_SO_FAR])  # (age, site, time)
    before = lagged(present, 1)
    at_risk = [admitted, *before[:-2], before[-2] + before[-1]]
    hazards = []
    for risked, stayed in zip(at_risk, present, strict=True):
        risked, stayed = (sums[:, origins] for sums in _paired_sums(risked, stayed, half_life))
        everywhere = (stayed.sum(0) + np.exp(-flow.hazard[..., 0])) / (risked.sum(0) + 1)
        staying = (stayed + _LIFE_TABLE_PRIOR * everywhere) / (risked + _LIFE_TABLE_PRIOR)
        hazards.append(np.clip(-np.log(staying), *_HAZARDS))

    now = np.moveaxis(present[:, :, origins], 0, -1)
    listed = np.isfinite(now).all(-1) & (now.sum(-1) > 0)
    shares = np.where(listed[..., None], now, 1)
    table = flow._replace(
        present=flow.present * shares / shares.sum(-1, keepdims=True),
        hazard=np.stack([*hazards[1:], hazards[-1]], axis=-1),
        first_hazard=hazards[0],
    )
    factor = table.factor_for(flow.mean_stay())
    return table._replace(hazard=table.hazard * factor[..., None], first_hazard=table.first_hazard * factor)


def _admitted(panel: Panel, occupied: BySite) -> BySite:
    """As reported, or else as the discharges imply."""
    admitted, discharged = (panel.extra(name, len(panel)) for name in ("admissions", "discharges"))
    return np.where(np.isnan(admitted), occupied - lagged(occupied, 1) + discharged, admitted).clip(0)


def _first_hazard(hazard: Float[ndarray, "site origin"]) -> Float[ndarray, "site origin"]:
    """Of patients who arrive evenly through a period and leave by a hazard h, (1 − e⁻ʰ) / h reach the count."""
    return -np.log(-np.expm1(-hazard) / hazard)


def _sum_so_far(values: BySite, half_life: float) -> BySite:
    """Discounted, with nothing for a gap."""
    return pd.DataFrame(np.nan_to_num(values).T).ewm(halflife=half_life).sum().to_numpy().T


def _paired_sums(first: BySite, second: BySite, half_life: float) -> tuple[BySite, BySite]:
    """The discounted sums over the periods that have both."""
    both = np.isfinite(first + second)
    return _sum_so_far(np.where(both, first, 0), half_life), _sum_so_far(np.where(both, second, 0), half_life)


def _ratio_so_far(top: BySite, bottom: BySite, half_life: float) -> BySite:
    return ratio(*_paired_sums(top, bottom, half_life))


def _least_so_far(errors: Float[ndarray, "choice site time"], half_life: float) -> Int[ndarray, " time"]:
    """The choice with the least discounted error over all the sites. Ties go to the last."""
    totals = _sum_so_far(np.nansum(np.log1p(errors), axis=1), half_life)
    return len(totals) - 1 - totals[::-1].argmin(0)


def _cycle(events: BySite, exposure: BySite, cycle: int) -> Float[ndarray, "site time_and_a_cycle"]:
    """How much commoner events are at each period's weekday or hour, as was known a cycle before it.

    That is the events at its phase over those expected at the trailing cycle's rate, shrunk towards all the sites'.
    """
    sites, length = events.shape
    if cycle == 1:
        return np.ones((sites, length + 1))
    trailing_events, trailing_exposure = (pd.DataFrame(grid.T).rolling(cycle).sum().T for grid in (events, exposure))
    usual = exposure * trailing_events.to_numpy() / np.maximum(trailing_exposure.to_numpy(), 1e-9)

    def at_this_phase(values: BySite) -> ndarray:
        earlier = lagged(np.where(np.isfinite(usual), values, 0), cycle, length + cycle)
        return phase_sums(earlier, cycle, 0.5 ** (1 / _CYCLES_REMEMBERED))

    happened, expected = at_this_phase(events), at_this_phase(usual)
    everywhere = (happened.sum(0) + _CYCLE_PRIOR / cycle) / (expected.sum(0) + _CYCLE_PRIOR / cycle)
    return (happened + _CYCLE_PRIOR * everywhere) / (expected + _CYCLE_PRIOR)
