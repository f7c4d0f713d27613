"""What the members that read windows share: groups of sites, their saved scalers, and their inputs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.windows.cut import Inputs, Scaler, Windows
from bayesbed.members.neural.windows.examples import Spans, windows_for
from bayesbed.members.neural.windows.groups import group_sites
from bayesbed.members.neural.windows.residual import Base, ResidualWindows
from bayesbed.members.protocol import FAMILY
from bayesbed.past.context import Context

_WINDOWS_AT_ONCE = 8192

type Model = Callable[[Inputs], tuple[ndarray, ndarray]]  # a location and a width, each (window, horizon)


def group_windows(context: Context, spans: Spans, spec: Spec, base: State | None = None) -> list[Windows]:
    """The windows of each group of sites, scaled by the training span. `base` is pretrained weights to start from."""
    early = context.as_of(spans.training - 1).history
    groups = context.shared(("groups", spans), lambda: group_sites(context.panel, spans.training, spec.groups))
    return [_windows(context, windows_for(spec).learn(early, sites, spec), spec, base) for sites in groups]


def _windows(context: Context, scaler: Scaler, spec: Spec, base: State | None) -> Windows:
    if base is None:
        return windows_for(spec)(context.history, scaler, spec)
    forecasts = context.shared("base", lambda: Base(base, context.history, spec.steps_ahead))
    return ResidualWindows(context.history, scaler, spec, forecasts)


def grouped_state(kind: str, groups: Sequence[Windows], settings: dict, arrays: dict[str, ndarray]) -> State:
    """A state that also holds the groups and their scalers, and in version 2 the weights of their base."""
    scalers = [windows.scaler for windows in groups]
    scaling = {
        "group": np.repeat(np.arange(len(scalers)), [len(scaler.sites) for scaler in scalers]),
        "offset": np.concatenate([scaler.offset for scaler in scalers]),
        "unit": np.concatenate([scaler.unit for scaler in scalers]),
        "covariate_unit": scalers[0].covariate_unit,
    }
    sites = tuple(site for scaler in scalers for site in scaler.sites)
    if not isinstance(groups[0], ResidualWindows):
        return State(kind, 1, settings, scaling | arrays, sites)
    base = groups[0].base.state
    settings = settings | {FAMILY: base.kind, "base": {"version": base.version, "network": base.settings["network"]}}
    weights = {f"base/{name}": values for name, values in base.arrays.items()}
    return State(kind, 2, settings, scaling | arrays | weights, sites)


def saved_windows(state: State, context: Context, spec: Spec) -> Iterator[Windows]:
    """Each group's windows. The members of one pool have the same groups, and share them."""
    arrays = state.arrays
    base = None
    if state.version >= 2:
        base = State("pretrained", state.settings["base"]["version"], state.settings["base"], state.under("base/"))
    for group in range(arrays["group"].max() + 1):
        in_group = arrays["group"] == group
        sites = tuple(np.array(state.sites, object)[in_group])
        scaler = Scaler(sites, arrays["offset"][in_group], arrays["unit"][in_group], arrays["covariate_unit"])
        yield context.shared(("windows", group, state.version), partial(_windows, context, scaler, spec, base))


def predict_groups(
    models: Sequence[Model | None], state: State, context: Context, origins: Int[ndarray, " origin"], spec: Spec
) -> StudentT:
    """Forecasts by one model for each group. There is none for a site whose last value is not recent."""
    shape = (len(context.panel.sites), len(origins), spec.steps_ahead)
    forecast = StudentT(np.full(shape, np.nan), np.full(shape, np.nan))
    for model, windows in zip(models, saved_windows(state, context, spec), strict=True):
        if model is None:
            continue
        location, width = np.full((2, *shape), np.nan, np.float32)
        for cells, inputs in _blocks(windows, context, origins):
            location[cells], width[cells] = model(inputs)
        for whole, of_group in zip(forecast, windows.forecast(origins, location, width), strict=True):
            whole[windows.rows] = of_group[windows.rows]
    return forecast


def _blocks(windows: Windows, context: Context, origins: Int[ndarray, " origin"]) -> list[tuple[tuple, Inputs]]:
    def cut() -> list[tuple[tuple, Inputs]]:
        row, column = np.nonzero(context.history.forecastable[windows.rows][:, origins])
        blocks = [slice(first, first + _WINDOWS_AT_ONCE) for first in range(0, len(row), _WINDOWS_AT_ONCE)]
        cells = [(windows.rows[row[block]], column[block]) for block in blocks]
        return [(block, windows.inputs(block[0], origins[block[1]])) for block in cells]

    return context.shared((windows, origins.tobytes()), cut)
