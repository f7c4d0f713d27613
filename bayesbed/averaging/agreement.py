"""Whether NUTS reproduces the closed form, judged by its own Monte Carlo error."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesbed.averaging.exact import Exact

LIMIT = 4.0  # standard errors; chance alone passes it once in 16,000 quantities
# A model rarer than one draw in the sample leaves no trace in the draws or in their standard error.
_UNSEEN = 1e-3
_FEW = 200  # a coefficient included in fewer draws has no reliable MCSE, so only its inclusion is compared


def agreement(exact: Exact, draws: xr.Dataset) -> pd.DataFrame:
    """One row for each posterior mean and sd, with the difference in units of MCSE."""
    import arviz_stats as azs

    rows = []

    def add(name: str, value: float, sample: xr.DataArray, statistic: str = "mean", floor: float = 0) -> None:
        estimate = float(getattr(sample, {"mean": "mean", "sd": "std"}[statistic])())
        error = float(azs.mcse(sample, method=statistic)) if np.ptp(sample.to_numpy()) > 1e-12 else 0.0
        rows.append((name, value, estimate, max(error, floor, 1e-12)))

    count = draws["sigma"].size
    for j, member in enumerate(exact.names):
        coef, share, sd = draws["coef"].isel(member=j), exact.inclusion[j], exact.coef_sd[j]
        add(f"inclusion[{member}]", share, draws["inclusion"].isel(member=j), floor=_UNSEEN / np.sqrt(count))
        if share * count > _FEW:
            add(f"mean of coef[{member}]", exact.coef_mean[j], coef)
            add(f"sd of coef[{member}]", sd, coef, "sd")
    add("mean of sigma²", exact.sigma2_mean, draws["sigma"] ** 2)
    if exact.problem.intercept:
        add("mean of intercept", exact.intercept_mean, draws["intercept"])
        add("sd of intercept", exact.intercept_sd, draws["intercept"], "sd")
    if exact.prior.hierarchical and "log_g" in draws:
        g = exact.g_posterior()
        for name in ("log_g", "shrinkage"):
            add(f"mean of {name}", float(g[name] @ g["probability"]), draws[name])
    table = pd.DataFrame(rows, columns=["quantity", "closed_form", "nuts", "mcse"])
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
