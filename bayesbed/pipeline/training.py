"""Training the pool: search on the training span, then, if asked, learn again from the whole history."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbed.core import progress
from bayesbed.core.errors import FitError, InputError
from bayesbed.core.spec import Spec
from bayesbed.features.examples import Examples, Spans, cut, mixed, simulated
from bayesbed.features.groups import group_sites
from bayesbed.features.history import History
from bayesbed.features.windows import Scaler, Windows
from bayesbed.members.member import Member, fit_sites
from bayesbed.members.ridge import fit_ridge
from bayesbed.networks.predict import Trained
from bayesbed.pipeline.pool import Group, Pool, series_members
from bayesbed.search.lanes import Data
from bayesbed.search.tune import Tuner, Winner

_CHECKED_WINDOWS = 1536


@dataclass(frozen=True, eq=False)
class Training:
    """`first` saw only the training span, with the validation span to stop it. `final` makes the forecasts."""

    first: Pool
    final: Pool
    tables: dict[str, pd.DataFrame]


def train_pool(history: History, spans: Spans, tuner: Tuner, own: Sequence[Member]) -> Training:
    spec, panel = tuner.spec, history.panel
    early = History(panel.head(spans.training), history.screen)
    groups = group_sites(panel, spans.training, spec.groups)
    firsts, finals, trials = [], [], []
    curves: list[pd.DataFrame] = []
    for number, sites in enumerate(groups, start=1):
        label = f"Training group {number} of {len(groups)}" if len(groups) > 1 else "Training"
        lesson = _Lesson(Windows(history, Scaler.fit(early, sites, spec), spec), spans, early)
        if number == 1 and lesson.teachable:
            tuner.announce(lesson.data(lesson.early), len(groups))
        group, winners, table = _search(lesson, tuner, label)
        firsts.append(group)
        finals.append(_refit(group, winners, lesson, tuner) if spec.split.refit else group)
        trials.append(table.assign(group=number))
        curves.extend(_curves(name, winner).assign(group=number) for name, winner in winners.items())

    trained = {name for group in firsts for name in group.networks}
    kinds = _surviving_kinds(spec, trained, any(len(table) for table in trials))
    members = series_members(spec, own)
    parameters = _fit_members(members, early)
    useless = [name for name, values in parameters.items() if values.size and np.isnan(values).all()]
    if useless:
        progress.say(f"Left out, because they could not be fitted at any site: {', '.join(useless)}.")
    members = {name: member for name, member in members.items() if name not in useless}
    averaged = tuple(n for n in (*kinds, *spec.baselines.members, *(m.name for m in own)) if n not in useless)
    if not averaged or (spec.intervals.method == "dropout" and not kinds):
        raise InputError(
            "The networks have nothing to learn from: the training or validation span is empty or never varies. "
            "Use the default specification, or change [split]."
        )
    names = tuple(n for n in dict.fromkeys((*averaged, *sorted(trained), *spec.baselines.compare)) if n not in useless)
    first = final = Pool(
        spec, names, averaged, tuple(firsts), panel.sites, members, {n: parameters[n] for n in members}
    )
    if spec.split.refit:
        final = replace(first, groups=tuple(finals), parameters=_fit_members(members, history))
    membership = pd.DataFrame(
        [(site, i + 1) for i, sites in enumerate(groups) for site in sites], columns=["site", "group"]
    )
    tables = {"trials": pd.concat(trials), "groups": membership} | ({"curves": pd.concat(curves)} if curves else {})
    return Training(first, final, {name: table.reset_index(drop=True) for name, table in tables.items()})


def _surviving_kinds(spec: Spec, trained: set[str], searched: bool) -> list[str]:
    kinds: list[str] = [kind for kind in spec.networks.kinds if kind in trained]
    if searched and not kinds:
        raise FitError("Every trial diverged. Lower search.learning_rate, or add 'tanh' to search.activation.")
    if lost := [kind for kind in spec.networks.kinds if kind not in trained]:
        progress.say(f"Left out, because no trial finished: {', '.join(lost)}.")
    return kinds


class _Lesson:
    """The examples of one group, with simulated ones mixed in where real ones are scarce."""

    def __init__(self, windows: Windows, spans: Spans, early: History) -> None:
        self.windows, self.spans, self.spec = windows, spans, windows.spec
        self._rows = windows.history.panel.rows(windows.scaler.sites)
        self.early = cut(windows, self._rows, 0, spans.training, self.spec.windows.most)
        self._check = cut(windows, self._rows, spans.training, spans.validation, self.spec.windows.most // 4)
        if self.spec.windows.simulated:
            like, most = replace(windows, history=early), self.spec.windows.most
            self._simulated = simulated(like, most, self.spec.seed)
            self._simulated_check = simulated(like, most // 4, self.spec.seed + 1)

    @property
    def teachable(self) -> bool:
        return bool(self.spec.windows.simulated or (len(self.early.weight) and len(self._check.weight)))

    def whole(self) -> Examples:
        return cut(self.windows, self._rows, 0, self.spans.test, self.spec.windows.most)

    def ridge(self, real: Examples) -> np.ndarray | None:
        wanted = "ridge" in self.spec.baselines.members + self.spec.baselines.compare
        return fit_ridge(real, len(self._rows)) if wanted else None

    def data(self, real: Examples) -> Data:
        windows, seed, check = self.spec.windows, self.spec.seed, self._check
        if not windows.simulated:
            return Data(real.padded(_room(len(real.weight))), len(real.weight), check.padded(_room(len(check.weight))))
        # Neighbouring sites repeat each other, so a panel is worth less than its number of windows.
        share = windows.simulated / (windows.simulated + len(real.weight) / np.sqrt(len(self._rows)))
        train = mixed(real, self._simulated, share, windows.most, seed)
        checked = min(_CHECKED_WINDOWS, windows.most)
        return Data(train, windows.most, mixed(check, self._simulated_check, share, checked, seed))


def _room(count: int) -> int:
    """The next size up with three significant bits: few sizes to compile, and little padding."""
    unit = 2 ** max(count.bit_length() - 3, 0)
    return -(-count // unit) * unit


def _search(lesson: _Lesson, tuner: Tuner, label: str) -> tuple[Group, dict[str, Winner], pd.DataFrame]:
    spec, tables = tuner.spec, []
    winners: dict[str, Winner] = {}
    for method in spec.search.methods if lesson.teachable else ():
        found, table = tuner.search(method, lesson.data(lesson.early), label)
        suffix = "" if method == spec.search.methods[-1] else f" ({method})"
        winners |= {kind + suffix: winner for kind, winner in found.items()}
        tables.append(table)
    networks = {}
    for name, winner in winners.items():
        chosen, weights = winner.setting, tuple(outcome.weights for outcome in winner.outcomes)
        form = (spec.networks.smooth_head, spec.networks.dropout_on)
        networks[name] = Trained(
            chosen.kind, chosen.units, chosen.depth, chosen.activation, chosen.dropout, *form, weights
        )
    return (
        Group(lesson.windows.scaler, networks, lesson.ridge(lesson.early)),
        winners,
        pd.concat(tables or [pd.DataFrame()]),
    )


def _refit(first: Group, winners: dict[str, Winner], lesson: _Lesson, tuner: Tuner) -> Group:
    """Train each winner afresh on everything, for as many epochs as served it best. Both fits then vote."""
    real, networks = lesson.whole(), dict(first.networks)
    trials = {
        name: [
            trial._replace(seed=trial.seed ^ 1, epochs=outcome.best_epoch, stop_early=False)
            for trial, outcome in zip(winner.trials, winner.outcomes, strict=True)
        ]
        for name, winner in winners.items()
    }
    flat = list(dict.fromkeys(trial for own in trials.values() for trial in own))
    outcomes = (
        dict(zip(flat, tuner.train(flat, lesson.data(real), "Refitting on the whole history"), strict=True))
        if flat
        else {}
    )
    for name, own in trials.items():
        networks[name] = replace(
            networks[name], refits=tuple(outcomes[t].weights for t in own if not outcomes[t].failed)
        )
    return Group(first.scaler, networks, lesson.ridge(real))


def _fit_members(members: dict[str, Member], history: History) -> dict[str, np.ndarray]:
    parameters = {}
    for name, member in members.items():
        with progress.step(f"Fitting {name}"):
            parameters[name] = fit_sites(member, history)
    return parameters


def _curves(name: str, winner: Winner) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(outcome.curve, columns=["training_loss", "validation_loss"]).assign(
            member=name, seed=trial.seed, epoch=np.arange(1, len(outcome.curve) + 1)
        )
        for trial, outcome in zip(winner.trials, winner.outcomes, strict=True)
    )
