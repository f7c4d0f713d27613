"""Training the networks: search on the training span, then, if asked, learn again from the whole history."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesbed.core.errors import FitError
from bayesbed.core.spec import Spec
from bayesbed.members.neural.networks.predict import Trained
from bayesbed.members.neural.networks.weights import shrunk
from bayesbed.members.neural.search.checkpoint import Checkpoint
from bayesbed.members.neural.search.executors import connect
from bayesbed.members.neural.search.program import Data
from bayesbed.members.neural.search.tune import Tuner, Winner
from bayesbed.members.neural.windows.cut import Windows
from bayesbed.members.neural.windows.examples import Examples, Spans, cut
from bayesbed.members.neural.windows.inputs import group_windows
from bayesbed.members.pretrained.forecast import WEIGHTS, read_weights
from bayesbed.members.protocol import Resources
from bayesbed.past.context import Context

_CHECKED_WINDOWS = 1536  # enough to rank epochs, and cheap beside an epoch's training
_CHECKED_SHARE = 4  # training windows that are cut for each validation window

type Key = tuple[str, str]  # a network's kind, and the search method that chose its settings


@dataclass(frozen=True, eq=False)
class Training:
    """The networks of each group of sites. One is absent where no trial of it finished."""

    groups: list[Windows]
    networks: list[dict[Key, Trained]]
    tables: dict[str, pd.DataFrame]


def train_networks(context: Context, spans: Spans, spec: Spec, resources: Resources) -> Training:
    base = read_weights(WEIGHTS) if spec.windows.simulated else None
    by_group = group_windows(context, spans, spec, base)
    groups = [_Examples(windows, spans) for windows in by_group]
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
            networks.append({key: _trained(winner, refits.get(key, ()), examples) for key, winner in winners.items()})
            trials.append(table.assign(group=number))
            curves.extend(_curves(key, winner).assign(group=number) for key, winner in winners.items())
    if any(len(table) for table in trials) and not any(networks):
        raise FitError("Every trial diverged. Lower search.learning_rate, or add 'tanh' to search.activation.")
    membership = [(site, number) for number, group in enumerate(by_group, start=1) for site in group.scaler.sites]
    tables = {"trials": pd.concat(trials), "groups": pd.DataFrame(membership, columns=["site", "group"])}
    tables |= {"curves": pd.concat(curves)} if curves else {}
    return Training(by_group, networks, {name: table.reset_index(drop=True) for name, table in tables.items()})


@dataclass(frozen=True, eq=False)
class _Examples:
    """The examples of one group."""

    windows: Windows
    spans: Spans

    @property
    def suffice(self) -> bool:
        return bool(len(self._check.weight) and len(cut(self.windows, 0, self.spans.training, 100).weight))

    def data(self, end: int) -> Data:
        """To train on the periods before `end`."""
        settings = self.windows.spec.windows
        train = cut(self.windows, 0, end, settings.most)
        if not settings.simulated:
            return Data(_padded(train), len(train.weight), _padded(self._check))
        # With the same number of examples for any data, a program that is compiled once serves every fit.
        check = self._check.repeated(min(_CHECKED_WINDOWS, settings.most))
        return Data(train.repeated(settings.most), settings.most, check)

    def trust(self, end: int) -> float:
        """The share of a network's correction to the pretrained forecast that is kept, for n windows from S sites.

            trust = worth / (worth + windows.simulated),    worth = n / √S

        Neighbouring sites repeat each other, so a panel is worth less than its number of windows. The pretrained member
        knows nothing of covariates, so with those the whole correction is kept.
        """
        if self.windows.spec.data.known or self.windows.spec.data.observed:
            return 1.0
        rows = self.windows.rows
        worth = self.windows.usable()[rows, :end].sum() / np.sqrt(len(rows))
        return float(worth / (worth + self.windows.spec.windows.simulated))

    @cached_property
    def _check(self) -> Examples:
        most = self.windows.spec.windows.most // _CHECKED_SHARE
        return cut(self.windows, self.spans.training, self.spans.validation, most)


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


def _trained(winner: Winner, refits: tuple[dict, ...], examples: _Examples) -> Trained:
    spec, spans = examples.windows.spec, examples.spans
    return Trained(
        kind=winner.setting.kind,
        units=winner.setting.units,
        depth=winner.setting.depth,
        activation=winner.setting.activation,
        dropout=winner.setting.dropout,
        smooth_head=spec.networks.smooth_head,
        dropout_on=spec.networks.dropout_on,
        weights=tuple(shrunk(outcome.weights, examples.trust(spans.training)) for outcome in winner.outcomes),
        refits=tuple(shrunk(weights, examples.trust(spans.test)) for weights in refits),
    )


def _curves(key: Key, winner: Winner) -> pd.DataFrame:
    kind, method = key
    return pd.concat(
        pd.DataFrame(outcome.curve, columns=["training_loss", "validation_loss"]).assign(
            member=kind, method=method, seed=trial.seed, epoch=np.arange(1, len(outcome.curve) + 1)
        )
        for trial, outcome in zip(winner.trials, winner.outcomes, strict=True)
    )
