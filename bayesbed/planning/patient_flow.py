"""How fast each site's patients come and go, for bookings and scenarios."""

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.members.flow.model import Flow, flow_at, has_flows
from bayesbed.past.history import History


def latest_flow(history: History, horizon: int, mean_stay: float | None, needed: ndarray) -> Flow:
    """From the data's flows, or from a mean stay in days. The `needed` sites must have one, unless they are empty."""
    panel = history.panel
    if mean_stay is not None:
        occupied = np.nan_to_num(history.last[:, -1:]).clip(1e-3)
        return Flow.steady(occupied, mean_stay / panel.calendar.period_days, horizon)
    flow = flow_at(history, np.array([len(panel) - 1]), horizon) if has_flows(panel) else None
    known = np.isfinite(flow.mean_stay()[:, 0]) if flow else np.zeros(len(needed), bool)
    unknown = needed & ~known & (history.last[:, -1] > 0)
    if flow is None or unknown.any() or not (needed & known).any():
        where = f" for {listing(np.array(panel.sites)[unknown])}" if flow and unknown.any() else ""
        raise InputError(
            f"That needs to know how long patients stay, and the data has no admissions or discharges{where}. Give the "
            f"mean stay in days, as in {option('mean_stay', 6)}, or use a stay list or {option('admissions')}."
        )
    return flow


def still_in(flow: Flow, arrivals: Float[ndarray, "site horizon"]) -> Float[ndarray, "site horizon"]:
    """How many of some arrivals are in at each count."""
    return np.nan_to_num(flow._replace(arrivals=arrivals[:, None]).expected()[1, :, 0])
