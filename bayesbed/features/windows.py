"""Windows: the past of one site at one origin, scaled for a model, with the values that followed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesbed.core.spec import Spec
from bayesbed.core.transforms import Power
from bayesbed.features.history import History, carry, future, smooth
from bayesbed.features.seasons import weekday_profile, yearly_steps

HALF_LIVES = (1, 3, 10, 40)


class Inputs(NamedTuple):
    """What a model sees, for n windows."""

    sequence: np.ndarray  # (n, lookback, channel); channel 0 is the site's own occupancy
    static: np.ndarray  # (n, feature)
    ahead: np.ndarray  # (n, horizon, feature): what is already known of each period to come


class Frame(NamedTuple):
    """The units of a model's outputs: occupancy = transform⁻¹(anchor + unit · output)."""

    transform: Power
    anchor: np.ndarray
    unit: np.ndarray

    def scaled(self, occupancy: np.ndarray) -> np.ndarray:
        return (self.transform.forward(occupancy) - self.anchor) / self.unit

    def occupancy(self, output: np.ndarray) -> np.ndarray:
        return self.transform.inverse(self.anchor + self.unit * output)


@dataclass(frozen=True, eq=False)
class Scaler:
    """What the windows learn from the training span, for the sites of one group."""

    sites: tuple[str, ...]
    offset: np.ndarray  # (site,)
    unit: np.ndarray  # (site,)
    covariate_unit: np.ndarray  # (known covariate,)

    @classmethod
    def fit(cls, history: History, sites: tuple[str, ...], spec: Spec) -> Self:
        """Learn from `history`, which must end where training ends."""
        panel = history.panel
        values = np.ma.masked_invalid(history.observed[panel.rows(sites)])
        lone = len(sites) == 1 and spec.windows.single_site_scaling != "same"
        low, mean, extent = values.min(1), values.mean(1), values.max(1) - values.min(1)
        offset, unit = {
            "min-max": (low, extent),
            "min-mean": (low, extent / mean),
            "standard": (mean, values.std(1)),
            "anchored": (0 * mean, 0 * mean),
        }[spec.windows.single_site_scaling if lone else spec.windows.scaling]
        spreads = [np.nan_to_num(panel.extra(name, len(panel))).std() or 1.0 for name in spec.data.known]
        return cls(sites, offset.filled(np.nan), np.where(unit.filled(0) > 0, unit.data, 1.0), np.array(spreads))


def _squash(values: np.ndarray) -> np.ndarray:
    """Linear near zero and logarithmic far out, so that one surge cannot swamp a model."""
    return 3 * np.arcsinh(np.nan_to_num(values) / 3)


@dataclass(frozen=True, eq=False)
class Windows:
    """Cuts windows from a history. Sites are rows of its panel and origins are positions in time."""

    history: History
    scaler: Scaler
    spec: Spec
    company: int = 0  # sites to a hospital system, where the panel stacks several; 0 if it is one

    @property
    def anchored(self) -> bool:
        return self.spec.windows.scaling == "anchored"

    @property
    def outputs(self) -> int:
        return 1 if self.spec.windows.strategy == "recursive" else self.spec.steps_ahead

    def frame(self, sites: np.ndarray, origins: np.ndarray) -> Frame:
        if self.anchored:
            return anchored_frame(self.history, sites, origins, self.spec.steps_ahead)
        code = self._codes[sites]
        return Frame(Power(1, 1), self.scaler.offset[code, None], self.scaler.unit[code, None])

    def targets(self, sites: np.ndarray, origins: np.ndarray, end: int) -> np.ndarray:
        """The scaled values that followed, NaN where missing or not before position `end`."""
        truth = future(self.history.observed[:, :end], sites, origins, self.outputs)
        return self.frame(sites, origins).scaled(truth).astype(np.float32)

    def inputs(self, sites: np.ndarray, origins: np.ndarray) -> Inputs:
        lookback = int(self.spec.windows.lookback)
        past = np.maximum(origins[:, None] + np.arange(1 - lookback, 1), 0)
        coming = origins[:, None] + np.arange(1, self.outputs + 1)
        window = self.history.window(sites, origins, lookback)
        if self.anchored:
            sequence, static, ahead = self._anchored(window, sites, origins, past, coming)
        else:
            sequence, static, ahead = [self.frame(sites, origins).scaled(window)], [], []
        for values, usual in self._observed_covariates:
            change = values[sites[:, None], past] - values[sites, origins, None]
            sequence.append(_squash(change / usual[sites, origins, None] / np.sqrt(lookback)))
            static.append(_squash(change[:, -4:].mean(1) / usual[sites, origins]))
        for values in self._known_covariates:
            sequence.append(_squash(values[sites[:, None], past] - values[sites, origins, None]))
            step = values[sites[:, None], coming] - values[sites, origins, None]
            ahead.append(_squash(step / np.sqrt(np.arange(1, self.outputs + 1))))
        if self.spec.windows.site_code:
            static.extend(self._codes[sites] == np.arange(-(-len(self.scaler.sites) // 16) * 16)[:, None])
        parts = ((sequence, window.shape), (static, sites.shape), (ahead, coming.shape))
        return Inputs(*(np.stack(p, -1, dtype=np.float32) if p else np.zeros((*s, 0), "f") for p, s in parts))

    def _anchored(
        self, window: np.ndarray, sites: np.ndarray, origins: np.ndarray, past: np.ndarray, coming: np.ndarray
    ) -> tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray]]:
        """Everything relative to the last value, in units of the site's usual step."""
        history, rows, now = self.history, sites[:, None], origins[:, None]
        scale, unit = history.scale[rows, now], self.frame(sites, origins).unit
        weekday = self._weekday[rows, now, past % 7]
        rooted = history.root.forward(window) - weekday
        steps = np.diff(rooted, axis=1, prepend=rooted[:, :1]) / scale
        level = (rooted - rooted[:, -1:]) / scale / np.sqrt(past.shape[1])
        sequence = [level, steps / 2, self._common_steps[rows, past], self._yearly[rows, past, 0] / scale]
        yearly = np.cumsum(self._yearly[rows, coming], axis=1) / unit[..., None]
        ahead = [(self._weekday[rows, now, coming % 7] - weekday[:, -1:]) / unit, yearly[..., 0], yearly[..., 1]]
        common = np.cumsum(self._common_yearly[rows, coming], axis=1) / np.sqrt(coming - now)[..., None]
        ahead += [common[..., 0], common[..., 1]]
        static = [summary[sites, origins] for summary in self._summaries]
        return [_squash(part) for part in sequence], static, [_squash(part) for part in ahead]

    @cached_property
    def _codes(self) -> np.ndarray:
        """Each row's place among the scaler's sites, or −1."""
        place = {site: i for i, site in enumerate(self.scaler.sites)}
        return np.array([place.get(site, -1) for site in self.history.panel.sites])

    @cached_property
    def _weekday(self) -> np.ndarray:
        return weekday_profile(self.history)

    @cached_property
    def _yearly(self) -> np.ndarray:
        return yearly_steps(self.history, self.spec.steps_ahead)

    @cached_property
    def _adjusted(self) -> np.ndarray:
        """The latest observation without its weekday effect."""
        weekday = np.take_along_axis(self._weekday, self.history.last_seen[..., None] % 7, axis=2)
        return self.history.anchor - weekday[..., 0]

    def _across_sites(self, values: np.ndarray, live: np.ndarray) -> np.ndarray:
        """The mean over sites that report and vary; nothing, where a site has no company."""
        size = self.company or len(values)
        counted = np.where(live, np.clip(np.nan_to_num(values), -4, 4), 0)
        total, count = (part.reshape(-1, size, *part.shape[1:]).sum(1) for part in (counted, live))
        mean = (total / np.maximum(count, 1) * (count > 1)).astype(np.float32)
        return mean.repeat(size, axis=0) if self.company else np.broadcast_to(mean, values.shape)

    @cached_property
    def _common_steps(self) -> np.ndarray:
        steps = np.diff(self._adjusted, axis=1, prepend=np.nan) / self.history.scale
        return self._across_sites(steps, self.history.lively)

    @cached_property
    def _common_yearly(self) -> np.ndarray:
        """The sites' mean yearly steps, each scaled as it stood before any origin that looks at the period."""
        horizon = self.spec.steps_ahead
        scale = np.pad(self.history.scale, ((0, 0), (horizon, 0)), constant_values=np.inf)
        live = np.pad(self.history.lively, ((0, 0), (horizon, 0)))
        return self._across_sites(self._yearly / scale[..., None], live[..., None])

    @cached_property
    def _summaries(self) -> list[np.ndarray]:
        """Distances from running means, for the site and for all sites, and how persistent its moves are."""
        history, level = self.history, self._adjusted
        gaps = [_squash((smooth(level, h) - level) / history.scale / np.sqrt(1 + h)) for h in HALF_LIVES]
        # The log variance ratio: positive while the series trends, negative while it reverts.
        earlier = np.pad(level, ((0, 0), (6, 0)), constant_values=np.nan)[:, : level.shape[1]]
        long = smooth(np.abs(level - earlier), 20) / np.sqrt(6)
        short = smooth(np.abs(np.diff(level, axis=1, prepend=np.nan)), 20)
        trending = np.nan_to_num(np.log((long + 1e-3) / (short + 1e-3))).clip(-1, 1)
        common = [self._across_sites(gap, history.lively) for gap in gaps]
        calm = np.log(smooth(history.scale, 40) / history.scale)
        nearly_empty = np.exp(-np.nan_to_num(history.anchor - history.root.forward(np.zeros(1))) / history.scale / 4)
        parts = [*gaps, *(gap * trending for gap in gaps), *common, trending, calm, nearly_empty]
        return [part.astype(np.float32) for part in parts]

    @cached_property
    def _observed_covariates(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each covariate, and the size of its usual step so far."""
        panel = self.history.panel
        carried = [carry(panel.extra(name, len(panel))) for name in self.spec.data.observed]
        return [(v, smooth(np.abs(np.diff(v, axis=1, prepend=np.nan)), 30) + 1e-9) for v in carried]

    @cached_property
    def _known_covariates(self) -> list[np.ndarray]:
        panel, names = self.history.panel, self.spec.data.known
        length = len(panel) + self.outputs
        return [panel.extra(n, length) / unit for n, unit in zip(names, self.scaler.covariate_unit, strict=True)]


def anchored_frame(history: History, sites: np.ndarray, origins: np.ndarray, horizon: int) -> Frame:
    """Distances from the last value on the root scale, in units of a random walk's spread."""
    unit = history.scale[sites, origins][..., None] * np.sqrt(np.arange(1, horizon + 1))
    return Frame(history.root, history.anchor[sites, origins][..., None], unit)


def horizon_basis(horizon: int) -> np.ndarray:
    """Up to three cosines in log horizon, the faster ones damped: (term, horizon)."""
    position = np.log(np.arange(1, horizon + 1)) / np.log(max(horizon, 2))
    terms = np.arange(min(horizon, 3))[:, None]
    return (np.cos(np.pi * terms * position) * 0.6**terms).astype(np.float32)
