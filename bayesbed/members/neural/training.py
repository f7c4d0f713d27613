"""Training the networks: search on the training span, then, if asked, learn again from the whole history."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesbed.core.errors import FitError
from bayesbed.core.spec import Spec
from bayesbed.members.neural.networks.predict import Trained
from bayesbed.members.neural.search.checkpoint import Checkpoint
from bayesbed.members.neural.search.executors import connect
from bayesbed.members.neural.search.program import Data
from bayesbed.members.neural.search.tune import Tuner, Winner
from bayesbed.members.neural.windows.anchored import AnchoredWindows
from bayesbed.members.neural.windows.cut import Scaler, Windows
from bayesbed.members.neural.windows.examples import Examples, Spans, cut
from bayesbed.members.neural.windows.inputs import group_windows
from bayesbed.members.protocol import Resources
from bayesbed.members.simulation.wards import random_systems
from bayesbed.past.context import Context
from bayesbed.past.history import History

_CHECKED_WINDOWS = 1536  # enough to rank epochs, and cheap beside an epoch's training
_CHECKED_SHARE = 4  # training windows that are cut for each validation window
_SYSTEM_SIZE = 8  # simulated sites to a system, at most
_WINDOWS_A_SITE = 25  # taken from each simulated site of a system
_WINDOWS_A_LONE_SITE = 50

type Key = tuple[str, str]  # a network's kind, and the search method that chose its settings


@dataclass(frozen=True, eq=False)
class Training:
    """The networks of each group of sites. One is absent where no trial of it finished."""

    scalers: list[Scaler]
    networks: list[dict[Key, Trained]]
    tables: dict[str, pd.DataFrame]


def train_networks(context: Context, spans: Spans, spec: Spec, resources: Resources) -> Training:
    groups = [_Examples(windows, spans) for windows in group_windows(context, spans, spec)]
    networks, trials = [], []
    curves: list[pd.DataFrame] = []
    with connect(resources.scheduler) as executor:
        tuner = Tuner(spec, executor, Checkpoint(resources.checkpoints))
        if groups[0].suffice:
            tuner.announce(groups[0].data(spans.training), len(groups))
        for number, examples in enumerate(groups, start=1):
            label = f"Training group {number} of {len(groups)}" if len(groups) > 1 else "Training"
            winners, table = _search(examples, tuner, label)
            refits = _refit(winners, examples, tuner) if spec.split.refit and winners else {}
            networks.append({key: _trained(winner, refits.get(key, ()), spec) for key, winner in winners.items()})
            trials.append(table.assign(group=number))
            curves.extend(_curves(key, winner).assign(group=number) for key, winner in winners.items())
    if any(len(table) for table in trials) and not any(networks):
        raise FitError("Every trial diverged. Lower search.learning_rate, or add 'tanh' to search.activation.")
    scalers = [examples.windows.scaler for examples in groups]
    membership = [(site, number) for number, scaler in enumerate(scalers, start=1) for site in scaler.sites]
    tables = {"trials": pd.concat(trials), "groups": pd.DataFrame(membership, columns=["site", "group"])}
    tables |= {"curves": pd.concat(curves)} if curves else {}
    return Training(scalers, networks, {name: table.reset_index(drop=True) for name, table in tables.items()})


@dataclass(frozen=True, eq=False)
class _Examples:
    """The examples of one group, with simulated ones mixed in where real ones are scarce."""

    windows: Windows
    spans: Spans

    @property
    def suffice(self) -> bool:
        if self.windows.spec.windows.simulated:
            return True
        return bool(len(self._check.weight) and len(cut(self.windows, 0, self.spans.training, 100).weight))

    def data(self, end: int) -> Data:
        """To train on the periods before `end`."""
        settings = self.windows.spec.windows
        real = cut(self.windows, 0, end, settings.most)
        if not settings.simulated:
            return Data(_padded(real), len(real.weight), _padded(self._check))
        # Neighbouring sites repeat each other, so a panel is worth less than its number of windows.
        worth = len(real.weight) / np.sqrt(len(self.windows.rows))
        share = settings.simulated / (settings.simulated + worth)
        simulated, simulated_check = self._simulated
        train = self._mixed(real, simulated, share, settings.most)
        check = self._mixed(self._check, simulated_check, share, min(_CHECKED_WINDOWS, settings.most))
        return Data(train, settings.most, check)

    @cached_property
    def _check(self) -> Examples:
        most = self.windows.spec.windows.most // _CHECKED_SHARE
        return cut(self.windows, self.spans.training, self.spans.validation, most)

    @cached_property
    def _simulated(self) -> tuple[Examples, Examples]:
        spec = self.windows.spec
        most = spec.windows.most
        return self._simulate(most, spec.seed), self._simulate(most // _CHECKED_SHARE, spec.seed + 1)

    def _simulate(self, count: int, seed: int) -> Examples:
        """From simulated wards with the calendar, the number of neighbours and the kind of values of the real ones."""
        real = self.windows.history
        size = min(len(real.panel.sites), _SYSTEM_SIZE)
        systems = max(count // (_WINDOWS_A_LONE_SITE if size == 1 else _WINDOWS_A_SITE * size), 2)
        whole = bool(real.whole[:, self.spans.training - 1].mean() > 0.5)
        panel = random_systems(real.panel.calendar, systems, size, whole, seed)
        scaler = replace(self.windows.scaler, sites=())  # a simulated site has no code
        spec = self.windows.spec.changed({"groups.by": "all"})
        return cut(AnchoredWindows(History(panel, screen=False), scaler, spec, size), 0, len(panel), count)

    def _mixed(self, real: Examples, simulated: Examples, share: float, total: int) -> Examples:
        """`total` examples, of which `share` are simulated. Scarce ones are repeated, all equally often."""
        rng = np.random.default_rng(self.windows.spec.seed)
        count = round(share * total) if len(real.weight) else total
        parts = ((real, total - count), (simulated, count))
        return Examples.joined(*(part.take(np.resize(rng.permutation(len(part.weight)), n)) for part, n in parts))


def _padded(examples: Examples) -> Examples:
    """To the next size with three significant bits: few sizes to compile, and little padding."""
    count = len(examples.weight)
    unit = 2 ** max(count.bit_length() - 3, 0)
    return examples.padded(-(-count // unit) * unit)


def _search(examples: _Examples, tuner: Tuner, label: str) -> tuple[dict[Key, Winner], pd.DataFrame]:
    if not examples.suffice:
        return {}, pd.DataFrame()
    data = examples.data(examples.spans.training)
    winners: dict[Key, Winner] = {}
    tables = []
    for method in tuner.spec.search.methods:
        found, table = tuner.search(method, data, label)
        winners |= {(kind, method): winner for kind, winner in found.items()}
        tables.append(table)
    return winners, pd.concat(tables)


def _refit(winners: dict[Key, Winner], examples: _Examples, tuner: Tuner) -> dict[Key, tuple[dict, ...]]:
    """The weights from training each winner afresh on everything, for as many epochs as served it best."""
    trials = {
        key: [
            trial._replace(seed=trial.seed ^ 1, epochs=outcome.best_epoch, stop_early=False)
            for trial, outcome in zip(winner.trials, winner.outcomes, strict=True)
        ]
        for key, winner in winners.items()
    }
    distinct = list(dict.fromkeys(trial for repeats in trials.values() for trial in repeats))
    trained = tuner.train(distinct, examples.data(examples.spans.test), "Refitting on the whole history")
    outcomes = dict(zip(distinct, trained, strict=True))
    return {
        key: tuple(outcomes[t].weights for t in repeats if not outcomes[t].failed) for key, repeats in trials.items()
    }


def _trained(winner: Winner, refits: tuple[dict, ...], spec: Spec) -> Trained:
    return Trained(
        kind=winner.setting.kind,
        units=winner.setting.units,
        depth=winner.setting.depth,
        activation=winner.setting.activation,
        dropout=winner.setting.dropout,
        smooth_head=spec.networks.smooth_head,
        dropout_on=spec.networks.dropout_on,
        weights=tuple(outcome.weights for outcome in winner.outcomes),
        refits=refits,
    )


def _curves(key: Key, winner: Winner) -> pd.DataFrame:
    kind, method = key
    return pd.concat(
        pd.DataFrame(outcome.curve, columns=["training_loss", "validation_loss"]).assign(
            member=kind, method=method, seed=trial.seed, epoch=np.arange(1, len(outcome.curve) + 1)
        )
        for trial, outcome in zip(winner.trials, winner.outcomes, strict=True)
    )
