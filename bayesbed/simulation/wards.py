"""Simulated wards of every temperament. They teach the networks what a short history cannot."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from bayesbed.core.calendar import Calendar
from bayesbed.core.panel import Panel

_PERIODS = {"hourly": 1000, "daily": 800, "weekly": 280, "monthly": 84, "quarterly": 48}
_EPIDEMIC_SHARE = {"hourly": 0, "daily": 0.35, "weekly": 0.35, "monthly": 0, "quarterly": 0}


@dataclass(frozen=True)
class _Dice:
    """Random ingredients for one hospital system, each shaped (site, time)."""

    rng: np.random.Generator
    sites: int
    length: int

    def between(self, low: float, high: float) -> float:
        """Uniform on the log scale."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def sometimes(self, chance: float, low: float, high: float) -> float:
        return (self.rng.random() < chance) * self.between(low, high)

    def drift(self, memory: float, together: float) -> np.ndarray:
        """Unit-variance AR(1) series, of which the share `together` is common to the sites."""
        keep = np.exp(-1 / memory)
        shocks = self.rng.standard_t(6, (self.sites + 1, self.length)) / np.sqrt(1.5)
        shocks[:, 1:] *= np.sqrt(1 - keep**2)
        series = lfilter([1], [1, -keep], shocks, axis=1)
        return np.sqrt(together) * series[0] + np.sqrt(1 - together) * series[1:]

    def sizes(self) -> np.ndarray:
        return self.between(3, 600) * np.exp(self.rng.normal(0, 0.7, (self.sites, 1)))


def _routine(dice: _Dice, calendar: Calendar) -> np.ndarray:
    """A general ward's ups and downs, in units of its patient flow's noise."""
    rng, between, sometimes, drift = dice.rng, dice.between, dice.sometimes, dice.drift
    year, time, shape = calendar.per_year, np.arange(dice.length), (dice.sites, dice.length)
    mood = np.exp(rng.uniform(0, 0.5) * drift(between(8, 80), 0.6))
    signal = drift(between(0.3, 5), rng.uniform(0, 0.4)) * mood * rng.uniform(0.7, 1.3)
    memory = between(10, 300)
    signal += drift(memory, rng.uniform(0, 0.7)) * np.sqrt(memory / 2) * between(0.1, 1)
    signal += np.cumsum(drift(between(20, 200), 0.5), axis=1) * sometimes(0.4, 0.02, 0.2)
    signal += np.cumsum((rng.random(shape) < 0.01) * rng.normal(0, sometimes(0.4, 1, 5), shape), axis=1)
    width = between(1.5, 5) * (3 if calendar.name == "daily" else 1)
    waves = gaussian_filter1d(drift(width * between(1, 3), rng.uniform(0.4, 0.95)), width, axis=1)
    signal += waves * np.clip(0.5 + drift(between(60, 200), 1.0), 0, 1) * width * sometimes(0.35, 0.5, 4)
    phase = (time / year + rng.random()) % 1
    signal += np.cos(2 * np.pi * phase) * sometimes(0.7, 0.3, 3) * (1 + 0.3 * drift(year, 0.7))
    for _ in range(rng.integers(0, 5)):
        signal -= between(0.5, 5) * np.exp(-0.5 * ((phase - rng.random()) / max(0.012, 0.4 / year)) ** 2)
    for cycle in calendar.frequency.cycles:
        pattern = gaussian_filter1d(rng.normal(0, 1, cycle), cycle / 16, mode="wrap")
        signal += pattern[time % cycle] / pattern.std() * sometimes(0.7, 0.2, 2)
    return signal - signal.mean(1, keepdims=True)


def _general_wards(dice: _Dice, calendar: Calendar) -> np.ndarray:
    root = np.sqrt(dice.sizes())
    return np.logaddexp(0, 2 * (root + _routine(dice, calendar) * np.minimum(0.2, root / 25))) ** 2 / 4


def _epidemic_wards(dice: _Dice, calendar: Calendar) -> np.ndarray:
    """Waves of admissions that stay for days, simulated daily and then averaged over each period."""
    days = round(365.25 / calendar.per_year)
    daily, rng = _Dice(dice.rng, dice.sites, dice.length * days + 60), dice.rng
    turn = np.exp(-1 / dice.between(25, 90) + 2j * np.pi / dice.between(110, 330))
    push = gaussian_filter1d(daily.drift(4, rng.uniform(0.6, 0.97)), 3, axis=1)
    log_rate = lfilter([1], [1, -2 * turn.real, abs(turn) ** 2], push, axis=1)
    log_rate *= dice.between(0.5, 1.3) / log_rate.std()
    log_rate += daily.drift(300, 0.7) * rng.uniform(0, 0.6)
    log_rate -= np.logaddexp(0, log_rate - 1.5) * 0.6  # hospitals fill, and people take care
    log_rate -= np.linspace(0, dice.sometimes(0.6, 1, 5), daily.length)  # immunity builds
    stay, size = dice.between(5, 18), dice.sizes()
    admitted = rng.poisson(size * np.exp(log_rate) / stay).astype(float)
    expected = lfilter([1], [1, 1 / stay - 1], admitted, axis=1)
    noise = 0.7 * daily.drift(stay, 0) + daily.drift(0.7, 0.05) * dice.between(0.1, 0.6)
    beds = np.maximum(expected + np.sqrt(expected) * noise, 0)[:, 60:]
    beds = beds.reshape(dice.sites, dice.length, days).mean(-1)
    # Half the time the epidemic's patients lie among a ward's usual ones.
    if rng.random() < 0.5:
        usual = size * dice.between(2, 10)
        beds += usual + _routine(dice, calendar) * np.sqrt(usual) * 0.4
    return np.maximum(beds, 0)


def random_systems(calendar: Calendar, systems: int, sites: int, whole: bool, seed: int) -> Panel:
    """Hospital systems of `sites` wards each, stacked. Size, noise, memory, waves and seasons are all random."""
    dice = _Dice(np.random.default_rng(seed), sites, _PERIODS[calendar.name])
    epidemic = dice.rng.random(systems) < _EPIDEMIC_SHARE[calendar.name]
    beds = np.concatenate([(_epidemic_wards if wave else _general_wards)(dice, calendar) for wave in epidemic])
    names = tuple(f"{i} (simulated)" for i in range(len(beds)))
    return Panel(names, calendar, 0, np.round(beds) if whole else beds)
