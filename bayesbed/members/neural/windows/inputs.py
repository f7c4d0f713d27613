"""What the members that read windows share: groups of sites, their saved scalers, and their inputs."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.windows.cut import Inputs, Scaler, Windows
from bayesbed.members.neural.windows.examples import Spans, windows_for
from bayesbed.members.neural.windows.groups import group_sites
from bayesbed.past.context import Context

_WINDOWS_AT_ONCE = 8192

type Model = Callable[[Inputs], tuple[ndarray, ndarray]]  # a location and a width, each (window, horizon)


def group_windows(context: Context, spans: Spans, spec: Spec) -> list[Windows]:
    """The windows of each group of sites, scaled by the training span."""

    def cut() -> list[Windows]:
        kind = windows_for(spec)
        early = context.as_of(spans.training - 1).history
        groups = group_sites(context.panel, spans.training, spec.groups)
        return [kind(context.history, kind.learn(early, sites, spec), spec) for sites in groups]

    return context.shared(("groups", spans), cut)


def grouped_state(kind: str, scalers: Sequence[Scaler], settings: dict, arrays: dict[str, ndarray]) -> State:
    """A state that also holds the groups and their scalers."""
    scaling = {
        "group": np.repeat(np.arange(len(scalers)), [len(scaler.sites) for scaler in scalers]),
        "offset": np.concatenate([scaler.offset for scaler in scalers]),
        "unit": np.concatenate([scaler.unit for scaler in scalers]),
        "covariate_unit": scalers[0].covariate_unit,
    }
    return State(kind, 1, settings, scaling | arrays, tuple(site for scaler in scalers for site in scaler.sites))


def saved_windows(state: State, context: Context, spec: Spec) -> Iterator[Windows]:
    """Each group's windows. The members of one pool have the same groups, and share them."""
    arrays = state.arrays
    for group in range(arrays["group"].max() + 1):
        in_group = arrays["group"] == group
        sites = tuple(np.array(state.sites, object)[in_group])
        scaler = Scaler(sites, arrays["offset"][in_group], arrays["unit"][in_group], arrays["covariate_unit"])
        yield context.shared(("windows", group), lambda: windows_for(spec)(context.history, scaler, spec))  # noqa: B023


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
