"""Whether a NUTS run can be trusted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

MAX_RHAT = 1.01
MIN_ESS = 400
SELDOM = 0.2  # of the draws
_AUXILIARY = {"model", "included", "inclusion", "model_probability", "z", "g", "nu_excess"}


def varying(draws: xr.Dataset) -> xr.Dataset:
    """One scalar variable for each quantity, named as in `coef[gru]`, without those that never move."""
    flat: dict[str, xr.DataArray] = {}
    for name, values in draws.items():
        if "member" in values.dims:
            flat |= {f"{name}[{m}]": values.sel(member=m, drop=True) for m in values["member"].to_numpy()}
        else:
            flat[str(name)] = values
    return xr.Dataset({name: values for name, values in flat.items() if np.ptp(values.to_numpy()) > 1e-12})


def quantities(posterior: xr.Dataset) -> list[str]:
    """The variables that mean something to a reader. The mean of g can be infinite, so log g stands for it."""
    return [str(name) for name in posterior.data_vars if name not in _AUXILIARY and not str(name).endswith("_fraction")]


def watched(posterior: xr.Dataset) -> xr.Dataset:
    """Those variables, without the members that too few draws include to say how they mix."""
    return posterior[quantities(posterior)].sel(member=posterior["included"].mean(["chain", "draw"]) > SELDOM)


@dataclass(frozen=True)
class Convergence:
    """The worst value of each diagnostic over the quantities watched."""

    rhat: float
    ess: float
    divergences: int

    @classmethod
    def of(cls, draws: xr.Dataset, sample_stats: xr.Dataset) -> Self:
        import arviz_stats as azs

        draws = varying(draws)
        divergences = int(sample_stats["diverging"].sum())
        if not draws.data_vars:
            return cls(np.inf, 0, divergences)
        rhat = azs.rhat(draws).to_dataarray().max()
        ess = azs.ess(draws).to_dataarray().min()
        return cls(float(rhat), float(ess), divergences)

    @property
    def rhat_is_fine(self) -> bool:
        return self.rhat < MAX_RHAT

    @property
    def ess_is_fine(self) -> bool:
        return self.ess > MIN_ESS

    @property
    def problems(self) -> list[str]:
        found = {
            f"{self.divergences} divergent transitions": self.divergences > 0,
            f"R-hat is {self.rhat:.3f}, and should be below {MAX_RHAT}": not self.rhat_is_fine,
            f"the effective sample size is {self.ess:.0f}, and should be above {MIN_ESS}": not self.ess_is_fine,
        }
        return [message for message, present in found.items() if present]
