"""The specification: every choice that shapes a fit. The defaults live in `models/default.toml`."""

import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from bayesbed.core.errors import InputError, listing

type Kind = Literal["tdnn", "rnn", "gru", "lstm", "bigru", "bilstm", "mlp"]
type Activation = Literal["tanh", "relu", "leaky-relu"]
type Scaling = Literal["anchored", "min-max", "min-mean", "standard"]
type Method = Literal["grid", "random", "halving"]
type NamedG = Literal["n", "k2", "bric", "eb", "hyper-g", "hyper-g/n", "zellner-siow"]
type Auto = Literal["auto"]

MAX_HORIZON = 366
MAX_TRIALS = 1_000_000


def _distinct[T](items: tuple[T, ...]) -> tuple[T, ...]:
    if len(set(items)) < len(items):
        raise ValueError("a value is repeated")
    return items


def _plain(name: str) -> str:
    return name.lower().replace(" ", "")


type Some[T] = Annotated[tuple[T, ...], AfterValidator(_distinct)]
type Choices[T] = Annotated[tuple[T, ...], Field(min_length=1), AfterValidator(_distinct)]
type Count = Annotated[int, Field(ge=1, strict=True)]
type Positive = Annotated[float, Field(gt=0)]
type Share = Annotated[float, Field(ge=0, lt=1)]
type Name = Annotated[str, AfterValidator(_plain)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class DataSpec(_Section):
    screen: bool
    max_missing: Annotated[float, Field(gt=0, le=1)]
    observed: Some[str]
    known: Some[str]
    holidays: str
    total: bool
    parts: Some[str]


class SplitSpec(_Section):
    validation: Annotated[float, Field(gt=0, le=0.4)]
    test: Annotated[float, Field(gt=0, le=0.4)]
    refit: bool


class WindowSpec(_Section):
    lookback: Auto | Annotated[int, Field(ge=2, le=1000)]
    scaling: Scaling
    single_site_scaling: Literal["same", "min-max", "min-mean", "standard"]
    strategy: Literal["direct", "recursive"]
    site_code: bool
    simulated: Annotated[int, Field(ge=0, le=1_000_000)]
    most: Count


class GroupSpec(_Section):
    by: Literal["all", "site", "dtw"]
    count: Count


class NetworkSpec(_Section):
    kinds: Some[Kind]
    loss: Literal["student-t", "mse"]
    smooth_head: bool
    dropout_on: Some[Literal["input", "recurrent", "output"]]


class TrainingSpec(_Section):
    epochs: Annotated[Count, Field(le=10_000)]
    patience: Count
    steps: Annotated[int, Field(ge=0)]
    smoothing: Share
    weight_decay: Annotated[float, Field(ge=0)]
    clip: Positive


class SearchSpec(_Section):
    methods: Choices[Method]
    draws: Auto | Count
    repeats: Count
    lanes: Auto | Count
    units: Choices[Annotated[Count, Field(le=2048)]]
    depth: Choices[Annotated[Count, Field(le=16)]]
    batch_size: Choices[Annotated[Count, Field(le=65_536)]]
    learning_rate: Choices[Positive]
    dropout: Choices[Share]
    activation: Choices[Activation]

    @property
    def axes(self) -> tuple[tuple[Any, ...], ...]:
        return self.units, self.depth, self.batch_size, self.learning_rate, self.dropout, self.activation


class PoolSpec(_Section):
    members: Some[Name]


class BaselineSpec(_Section):
    members: Some[Name]
    compare: Some[Name]


class AverageSpec(_Section):
    meta: Literal["analytic", "pymc"]
    g: NamedG | Positive
    space: Literal["subsets", "single"]
    model_prior: Literal["uniform", "beta-binomial"]
    noise: Auto | Literal["normal", "student-t"]
    form: Literal["anchored", "weights"]
    transform: Literal["identity", "log", "sqrt", "box-cox", "auto"]
    update: bool


class IntervalSpec(_Section):
    method: Literal["calibrated", "posterior", "dropout"]
    bands: Choices[Annotated[int, Field(ge=1, le=99)]]
    passes: Annotated[int, Field(ge=2, le=100_000)]
    noise: bool


class Spec(_Section):
    """A whole specification. Build one with `Spec.load`, and vary it with `changed`."""

    seed: Annotated[int, Field(ge=0, lt=2**32)]
    horizon: Auto | Annotated[Count, Field(le=MAX_HORIZON)]
    study: bool
    data: DataSpec
    split: SplitSpec
    windows: WindowSpec
    groups: GroupSpec
    networks: NetworkSpec
    training: TrainingSpec
    search: SearchSpec
    pool: PoolSpec
    baselines: BaselineSpec
    average: AverageSpec
    intervals: IntervalSpec

    @classmethod
    def load(cls, source: str | Path = "default") -> Self:
        """A built-in specification by name, or a TOML file. A file may name its starting point as `base`."""
        built_in = _built_in()
        path = built_in.get(source, Path(source)) if isinstance(source, str) else source
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError:
            raise InputError(
                f"There is no specification {str(source)!r}. Give a TOML file or one of {listing(built_in)}."
            ) from None
        except ValueError as error:
            raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None
        if path == built_in["default"]:
            return cls.model_validate(settings)
        base = str(settings.pop("base", "default"))
        if base not in built_in:
            raise InputError(f"{path}: base is {base!r}. Choose from {listing(built_in)}.")
        return cls.load(base).changed(settings, str(path))

    def changed(self, settings: Mapping[str, Any], where: str = "The settings") -> Self:
        """A copy with some settings replaced, given as nested tables or dotted keys.

        >>> Spec.load().changed({"search.repeats": 3}).search.repeats
        3
        """
        merged = self.model_dump()
        for key, value in settings.items():
            section, _, name = key.partition(".")
            value = value.item() if isinstance(value, np.generic) else value
            value = {name: value} if name else value
            both = isinstance(value, Mapping) and isinstance(merged.get(section), dict)
            merged[section] = merged[section] | dict(value) if both else value
        try:
            return self.model_validate(merged)
        except ValidationError as error:
            raise InputError(f"{where}: {_explain(error, self.model_dump())}.") from None

    @property
    def steps_ahead(self) -> int:
        """The horizon, once `fit` has resolved it."""
        return int(self.horizon)

    @property
    def combiner(self) -> Literal["meta-model", "probabilities", "dropout"]:
        """What turns the members' forecasts into the one that is issued."""
        if self.intervals.method == "dropout":
            return "dropout"
        by_probability = self.average.form == "weights" and self.intervals.method == "posterior"
        return "probabilities" if by_probability else "meta-model"

    @property
    def noise(self) -> str:
        """That of the average, once "auto" is resolved."""
        usual = "normal" if self.combiner == "probabilities" else "student-t"
        return usual if self.average.noise == "auto" else self.average.noise

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for message, broken in (self._impossible() | self._idle()).items():
            if broken:
                raise ValueError(message)
        return self

    def _impossible(self) -> dict[str, object]:
        """Settings that cannot go together."""
        average = self.average
        windows = self.windows
        anchored = windows.scaling == "anchored"
        covariates = self.data.observed + self.data.known
        trials = self.search.repeats * len(self.networks.kinds) * math.prod(map(len, self.search.axes))
        return {
            "g = 'eb' picks a g for each model and cannot be sampled: use meta = 'analytic'": (
                average.g == "eb" and average.meta == "pymc"
            ),
            "with these weights, Student-t noise has no closed form: use meta = 'pymc'": (
                self.combiner == "probabilities" and average.noise == "student-t" and average.meta != "pymc"
            ),
            "average.form = 'weights' needs average.space = 'single'": (
                average.form == "weights" and average.space != "single"
            ),
            "windows.strategy = 'recursive' needs a scaling other than 'anchored', and no covariates": (
                windows.strategy == "recursive" and (anchored or covariates)
            ),
            "windows.simulated needs windows.scaling = 'anchored'": windows.simulated and not anchored,
            "windows.single_site_scaling must be 'same' when the scaling is 'anchored'": (
                anchored and windows.single_site_scaling != "same"
            ),
            "a covariate is either observed or known ahead, not both": len(set(covariates)) < len(covariates),
            f"the grid has {trials:,} trials and the limit is {MAX_TRIALS:,}": trials > MAX_TRIALS,
        }

    def _idle(self) -> dict[str, object]:
        """Settings that would do nothing."""
        dropout = self.combiner == "dropout"
        networks = self.networks
        reads_windows = networks.kinds or "ridge" in self.pool.members + self.baselines.members
        return {
            "MC dropout needs a network, a place in networks.dropout_on and a search.dropout above 0": (
                dropout and not (networks.kinds and networks.dropout_on and any(self.search.dropout))
            ),
            "MC dropout issues one network's forecast, so meta = 'pymc' would sample nothing that it uses": (
                dropout and self.average.meta == "pymc"
            ),
            "MC dropout issues one network's forecast, so move baselines.members to baselines.compare": (
                dropout and self.baselines.members
            ),
            "average.transform acts only with average.form = 'weights' and intervals.method = 'posterior'": (
                self.combiner != "probabilities" and self.average.transform != "sqrt"
            ),
            "only the networks and 'ridge' read observed covariates, and the pool has neither": (
                self.data.observed and not reads_windows
            ),
            "study = true tabulates the networks' search, and the pool has no network": (
                self.study and not networks.kinds
            ),
        }


def _built_in() -> dict[str, Path]:
    """The wheel carries `models/` inside the package; a checkout has it beside the package."""
    package = Path(__file__).parents[1]
    folder = package / "models" if (package / "models").is_dir() else package.parent / "models"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def _explain(error: ValidationError, known: dict[str, Any]) -> str:
    first = error.errors()[0]
    path = first["loc"][: 2 if first["loc"] and isinstance(known.get(str(first["loc"][0])), dict) else 1]
    key = ".".join(map(str, path))
    if first["type"] == "extra_forbidden":
        return f"unknown key {key!r}. The keys there are {listing(known[str(path[0])] if path[1:] else known, 20)}"
    problems = [item["msg"] for item in error.errors() if item["loc"][: len(path)] == path]
    reasons = ", or ".join(text.removeprefix("Value error, ").removeprefix("Input ") for text in problems[:2])
    return f"{key} = {first['input']!r}: {reasons}" if key else reasons
