"""What the user chooses about a fit, and the specification that follows from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayesbed.core.errors import InputError, listing
from bayesbed.core.keywords import dotted, read_config
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.core.request import Request, Several
from bayesbed.core.spec import Spec

_SETTING_OF = {  # the keywords that stand for one setting each
    "horizon": "horizon",
    "seed": "seed",
    "meta": "average.meta",
    "g": "average.g",
    "observed": "data.observed",
    "known": "data.known",
    "holidays": "data.holidays",
    "total": "data.total",
    "part": "data.parts",
}
_OF_THE_DATA = ("observed", "known", "holidays", "total", "parts")


class Choices(Request):
    """The specification checks the values of those that stand for a setting."""

    spec: Spec | str | Path | None = None
    settings: Mapping[str, Any] = {}
    horizon: Any = None
    seed: Any = None
    meta: str | None = None
    g: Any = None
    observed: Several[str] = ()
    known: Several[str] = ()
    holidays: str | None = None
    total: bool = False
    part: Several[str] = ()
    priors: Mapping[str, Any] = {}
    scheduler: str | None = None
    restart: bool = False
    forecasts: Any = None  # a source of other people's

    def specification(self, of_run: Spec | None = None) -> Spec:
        """The chosen one, or else a run's own or the default, with these choices laid over it."""
        shortcuts = {_SETTING_OF[name]: getattr(self, name) for name in self.given(*_SETTING_OF)}
        changes = dotted(self.settings) | shortcuts
        spec = self._base(of_run).changed(changes)
        if self.scheduler and not spec.networks.kinds:
            raise InputError(f"{option('scheduler')} trains networks on a cluster, and the pool has none.")
        _refuse_idle(spec, changes)
        return spec

    def differing_from(self, spec: Spec) -> list[str]:
        """Those given, of the horizon, the holidays and the seed, that a fitted specification does not have."""
        fitted = {"horizon": spec.horizon, "holidays": spec.data.holidays, "seed": spec.seed}
        return [name for name in self.given(*fitted) if getattr(self, name) != fitted[name]]

    def _base(self, of_run: Spec | None) -> Spec:
        """Another specification keeps a run's horizon, covariates and holidays where it names none."""
        if self.spec is None:
            return of_run or Spec.load()
        spec = self.spec if isinstance(self.spec, Spec) else Spec.load(self.spec)
        if not isinstance(self.spec, Spec) and Path(self.spec).is_file():
            _refuse_idle(spec, dotted(read_config(self.spec)))
        if of_run is None:
            return spec
        kept = {f"data.{name}": getattr(of_run.data, name) for name in _OF_THE_DATA if not getattr(spec.data, name)}
        return spec.changed(kept | ({"horizon": of_run.horizon} if spec.horizon == "auto" else {}))


def refuse_idle_holidays(spec: Spec, panel: Panel) -> None:
    if spec.data.holidays and panel.calendar.frequency.tick == "M":
        raise InputError(
            f"The data is {panel.calendar.name}, so its seasons hold the holidays already. "
            f"Leave out {option('holidays')}."
        )


def _refuse_idle(spec: Spec, changes: Mapping[str, Any]) -> None:
    """Settings for a part that the specification does not have."""
    absent: dict[tuple[str, ...], str] = {}
    if not spec.networks.kinds:
        absent["search.", "training.", "networks."] = "the pool has no network"
    if not spec.networks.kinds and "ridge" not in spec.pool.members + spec.baselines.members + spec.baselines.compare:
        absent["windows.", "groups."] = "no member reads windows"
    if spec.combiner == "dropout":
        absent["average.g", "average.model_prior"] = "MC dropout issues one network's forecast"
    for prefixes, reason in absent.items():
        if idle := [key for key in changes if key.startswith(prefixes) and key != "networks.kinds"]:
            raise InputError(f"{listing(idle)} would do nothing, because {reason}. Leave it out.")
