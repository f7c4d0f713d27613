"""What a model must offer to join the average."""

from typing import Protocol

import numpy as np

from bayesbed.core.errors import InputError
from bayesbed.features.history import History


class Member(Protocol):
    """A forecaster of one series. Its state is one array, so a run can be saved without pickle."""

    @property
    def name(self) -> str: ...

    def fit(self, y: np.ndarray, season: int) -> np.ndarray:
        """Learn from one site's occupancy, NaN where missing. `season` is 7, 52, 12 or 4.

        Returns the parameters as a vector, whose length is the same for every site.
        """
        ...

    def predict(self, parameters: np.ndarray, y: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Forecasts of occupancy, (origin, horizon), or NaN for none. Row i may use y[: origins[i] + 1] only."""
        ...


def fit_sites(member: Member, history: History) -> np.ndarray:
    """Parameters for every site of a panel: (site, parameter)."""
    season = history.panel.calendar.season
    fitted = [np.asarray(member.fit(y.copy(), season), float).ravel() for y in history.observed]
    if len({len(parameters) for parameters in fitted}) > 1:
        raise InputError(f"Member {member.name!r} must return as many parameters for one site as for another.")
    return np.stack(fitted)


def predict_site(
    member: Member, parameters: np.ndarray, y: np.ndarray, origins: np.ndarray, horizon: int
) -> np.ndarray:
    forecasts = np.asarray(member.predict(parameters, y[: origins.max() + 1].copy(), origins, horizon), float)
    if forecasts.shape != (len(origins), horizon):
        raise InputError(f"Member {member.name!r} returned shape {forecasts.shape}, but needs {len(origins), horizon}.")
    return forecasts


def refuse_look_ahead(member: Member, history: History, horizon: int) -> None:
    """A member that peeks past its origin would win the weights and then fail in use."""
    y = history.observed[history.count[:, -1].argmax()]
    parameters = np.asarray(member.fit(y.copy(), history.panel.calendar.season), float).ravel()
    origins = np.array([len(y) - horizon - 1, len(y) - 1])
    together, alone = (predict_site(member, parameters, y, at, horizon)[0] for at in (origins, origins[:1]))
    if not np.allclose(together, alone, equal_nan=True):
        raise InputError(
            f"The forecast of member {member.name!r} changes with the values after its origin. "
            "Make row i of predict use y[: origins[i] + 1] only."
        )
