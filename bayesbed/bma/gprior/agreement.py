"""Whether NUTS reproduces the closed form, judged by its own Monte Carlo error."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float
from numpy import ndarray

LIMIT = 4.0  # standard errors; chance alone passes it once in 16,000 quantities
_UNSEEN = 3  # a model that should have had this many draws may have had none, and leave no trace in the MCSE
_FEW = 200  # a coefficient included in fewer draws has no reliable MCSE, so only its inclusion is compared


@dataclass(frozen=True)
class Comparison:
    """Collects exact posterior means and standard deviations beside their estimates from draws."""

    rows: list[tuple[str, float, float, float]] = field(default_factory=list)

    def add(self, name: str, exact: float, draws: xr.DataArray, statistic: str = "mean", floor: float = 1e-12) -> None:
        import arviz_stats as azs

        estimate = float(draws.mean() if statistic == "mean" else draws.std())
        error = float(azs.mcse(draws, method=statistic)) if np.ptp(draws.to_numpy()) > 1e-12 else 0.0
        self.rows.append((name, exact, estimate, max(error, floor)))

    def add_members(
        self,
        draws: xr.Dataset,
        inclusion: Float[ndarray, " member"],
        mean: Float[ndarray, " member"],
        sd: Float[ndarray, " member"],
    ) -> None:
        count = draws.sizes["chain"] * draws.sizes["draw"]
        for j, member in enumerate(draws["member"].to_numpy()):
            one = draws.isel(member=j)
            self.add(f"inclusion[{member}]", inclusion[j], one["included"], floor=_UNSEEN / count)
            if inclusion[j] * count > _FEW:
                self.add(f"mean of coef[{member}]", mean[j], one["coef"])
                self.add(f"sd of coef[{member}]", sd[j], one["coef"], "sd")

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.rows, columns=["quantity", "closed_form", "nuts", "mcse"])
        table["difference_in_mcse"] = (table["nuts"] - table["closed_form"]) / table["mcse"]
        return table.assign(verdict=np.where(table["difference_in_mcse"].abs() < LIMIT, "agree", "disagree"))


def verdict(table: pd.DataFrame) -> str:
    worst = table.loc[table["difference_in_mcse"].abs().idxmax()]
    word = "agree" if (table["verdict"] == "agree").all() else "disagree"
    return (
        f"The closed form and NUTS {word}: of {len(table)} quantities, the furthest apart is the "
        f"{worst['quantity']}, at {abs(worst['difference_in_mcse']):.1f} Monte Carlo standard errors "
        f"(the limit is {LIMIT:g})."
    )
