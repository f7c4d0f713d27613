"""One of the searched networks as a member. The pool's networks are trained together, in one search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.networks.predict import Trained
from bayesbed.members.neural.windows.cut import Inputs, Windows
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.neural.windows.inputs import grouped_state, predict_groups, saved_windows
from bayesbed.members.protocol import Fit, Resources
from bayesbed.past.context import Context
from bayesbed.past.frames import Frame

_SETTINGS = ("kind", "units", "depth", "activation", "dropout")
_LOG_WIDTH_LIMIT = 4  # fifty times a random walk's width, either way, means that the network has broken down
_PERIODS_BEFORE_1970 = 2**20  # makes a period's number positive, as a seed must be


@dataclass(frozen=True)
class NetworkMember:
    """`method` is the search that chooses its settings."""

    name: str
    spec: Spec
    kind: str
    method: str

    def fit(self, context: Context, spans: Spans, resources: Resources) -> Fit | None:
        from bayesbed.members.neural.training import train_networks  # forecasting needs no optimiser

        training = context.shared(("training", spans), lambda: train_networks(context, spans, self.spec, resources))
        networks = [group.get((self.kind, self.method)) for group in training.networks]
        if not any(networks):
            return None
        tested = [network and network.first_fit() for network in networks]
        return Fit(_state(tested, training.groups), _state(networks, training.groups), training.tables)

    def predict(self, state: State, context: Context, origins: Int[ndarray, " origin"]) -> StudentT:
        models = [partial(self._predict, network) if network else None for network in self._networks(state)]
        return predict_groups(models, state, context, origins, self.spec)

    def dropout_passes(
        self, state: State, context: Context, origin: int, refits: bool = True
    ) -> Float[ndarray, "site horizon pass"]:
        """MC dropout forecasts of occupancy, NaN at a site that has none."""
        spec = self.spec
        panel = context.panel
        passes = np.full((len(panel.sites), spec.intervals.passes, spec.steps_ahead), np.nan)
        for network, windows in zip(self._networks(state), saved_windows(state, context, spec), strict=True):
            sites = windows.rows[context.history.forecastable[windows.rows, origin]]
            if network is None or not len(sites):
                continue
            origins = np.full(len(sites), origin)
            period = origin + panel.start + _PERIODS_BEFORE_1970
            seeds = np.random.SeedSequence([spec.seed, period]).generate_state(len(panel.sites))[sites]
            sampled = network if refits else network.first_fit()
            outputs = sampled.sample(windows.inputs(sites, origins), spec.steps_ahead, spec.intervals.passes, seeds)
            frame = windows.frame(sites, origins)
            passes[sites] = Frame(frame.transform, frame.anchor[:, None], frame.unit[:, None]).occupancy(outputs)
        return passes.swapaxes(1, 2)

    def _predict(self, network: Trained, inputs: Inputs) -> tuple[ndarray, ndarray]:
        location, log_width = network.predict(inputs, self.spec.steps_ahead)
        learnt = (self.spec.networks.loss == "student-t") & (np.abs(log_width) < _LOG_WIDTH_LIMIT)
        return location, np.exp(np.where(learnt, log_width, np.nan))

    def _networks(self, state: State) -> list[Trained | None]:
        def restore(group: int, saved: dict) -> Trained:
            sets = tuple(state.under(f"{group}/{i}/") for i in range(saved["fits"] + saved["refits"]))
            return Trained(
                **{name: saved[name] for name in _SETTINGS},
                smooth_head=self.spec.networks.smooth_head,
                dropout_on=self.spec.networks.dropout_on,
                weights=sets[: saved["fits"]],
                refits=sets[saved["fits"] :],
            )

        return [saved and restore(group, saved) for group, saved in enumerate(state.settings["groups"])]


def _state(networks: Sequence[Trained | None], groups: Sequence[Windows]) -> State:
    """Array G/J/NAME is a parameter of group G's J-th set of weights. First fits come before refits."""
    settings: list[dict | None] = []
    arrays: dict[str, ndarray] = {}
    for group, network in enumerate(networks):
        if network is None:
            settings.append(None)
            continue
        counts = {"fits": len(network.weights), "refits": len(network.refits)}
        settings.append({name: getattr(network, name) for name in _SETTINGS} | counts)
        for i, weights in enumerate(network.weights + network.refits):
            arrays |= {f"{group}/{i}/{name}": values for name, values in weights.items()}
    return grouped_state("network", groups, {"groups": settings}, arrays)
