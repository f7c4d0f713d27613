"""The meta-model in PyMC. docs/model.md has its equations and its graph.

    model ~ Categorical over the subsets of members        g ~ its prior
    coef  ~ the g-prior of `gprior/shares.py` on the model's members, and 0 elsewhere
    y     = X coef + offset + error,  with the error of `noise.py`

The prior's independent coordinates θ ~ N(0, 1 / a) are sampled as z = √p · (θ − t / p), with the p and t of the closed
form. That is only a change of variables. It makes z's posterior about standard normal under every model and every g,
so that any sampler can move from one model to another.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesbed.bma.gprior.model import g_variable, refuse_unknown_priors
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.shares import Shares
from bayesbed.bma.metamodel.noise import FORCES, IS_CRISIS, KIND_CHANCES, Design, Noise, Operations
from bayesbed.bma.metamodel.observations import Observations
from bayesbed.bma.metamodel.parameters import PRIORS, USUAL, FractionPrior, NormalPrior, Parameters
from bayesbed.bma.metamodel.volatility import REGRESSORS
from bayesbed.bma.protocol import Priors
from bayesbed.bma.record import Record

VALUE = ("origin", "site", "horizon")
_DIMS = Design(
    seen=VALUE,
    width=VALUE,
    stated_skew=VALUE,
    volatility=(*VALUE, "regressor"),
    whitener=(*VALUE, "other_horizon"),
    trend=VALUE,
    log_determinant=("origin",),
)
_TENSORS = Operations(pt, pt.gammaln, pt.logsumexp)


def build_model(
    record: Record, observations: Observations, problem: Problem, prior: Prior, fixed: Parameters, priors: Priors
) -> pm.Model:
    """`problem` is the whitened regression, whose XᵀX the g-prior takes.

    `priors` replaces the prior of g or of a noise parameter. Each is called with that name inside the model.
    """
    refuse_unknown_priors(priors, ["g", *USUAL])
    panel, cells = record.history.panel, observations.cells
    coords = {
        "origin": panel.dates(record.origins[cells.places]),
        "site": [panel.sites[site] for site in cells.sites],
        "horizon": cells.steps,
        "other_horizon": cells.steps,
        "member": record.names,
        "axis": range(len(record.names)),
        "regressor": REGRESSORS,
    }
    with pm.Model(coords=coords) as model:
        forecast = pm.Data("forecast", observations.X, dims=("member", *VALUE))
        offset = pm.Data("offset", np.zeros(observations.y.shape[1:]), dims=("site", "horizon"))
        outcome = pm.Data("outcome", observations.y, dims=VALUE)
        colourer = pm.Data("colourer", observations.colourer, dims=_DIMS.whitener)
        parts = zip(Design._fields, observations.design, _DIMS, strict=True)
        design = Design(*(pm.Data(name, values, dims=dims) for name, values, dims in parts))

        usual = {name: _variable(name, PRIORS[name]) for name in PRIORS if name not in (*fixed, *priors)}
        parameters = fixed | usual | {name: make(name) for name, make in priors.items() if name != "g"}
        g = g_variable(prior, problem.n, len(record.names), priors)
        coef = _weights(Shares.solve(problem, prior, record.families), g)

        mean = design.seen * (pt.tensordot(coef, forecast, 1) + offset)
        _observe(outcome, mean, Noise(parameters, design, cells.steps, _TENSORS), colourer)
    return model


def _variable(name: str, prior: NormalPrior | FractionPrior) -> TensorVariable:
    if isinstance(prior, FractionPrior):
        return pm.Deterministic(name, prior.of_fraction(pm.Beta(f"{name}_fraction", 1, prior.b)))
    if prior.link == "log":
        return pm.LogNormal(name, np.log(prior.median), prior.sd)
    return pm.Normal(name, prior.median, prior.sd)


def _weights(shares: Shares, g: TensorVariable) -> TensorVariable:
    models = shares.models
    subset = pm.Categorical("model", np.exp(shares.log_prior)) if len(models.held) > 1 else 0
    tables = (models.held.astype(float), models.centre, models.basis, models.information, models.pull)
    held, centre, basis, information, pull = (pt.as_tensor(table)[subset] for table in tables)
    before = 1 + information / g
    after = before + information
    z = pm.Normal("z", -pull / pt.sqrt(after), pt.sqrt(after / before), dims="axis")
    pm.Deterministic("included", held, dims="member")
    return pm.Deterministic("coef", centre + basis @ (pull / after + z / pt.sqrt(after)), dims="member")


def _observe(outcome: TensorVariable, mean: TensorVariable, noise: Noise, colourer: TensorVariable) -> None:
    """The log density has one term for each origin, since its values depend on one another."""

    def noise_of(parts: tuple[TensorVariable, ...]) -> Noise:
        parameters = dict(zip(USUAL, parts, strict=False))
        return Noise(parameters, Design(*parts[len(USUAL) :]), noise.steps, _TENSORS)

    def log_density(
        value: TensorVariable, mean: TensorVariable, colourer: TensorVariable, *parts: TensorVariable
    ) -> TensorVariable:
        return noise_of(parts).log_density(value - mean)

    def draw(mean: TensorVariable, colourer: TensorVariable, *parts_and_size: TensorVariable) -> TensorVariable:
        given = noise_of(parts_and_size[:-1])
        nu = given.parameters["nu"]
        precision = pm.Gamma.dist(nu / 2, nu / 2, shape=(mean.shape[0], mean.shape[1], 1))
        kind = pm.Categorical.dist(KIND_CHANCES, shape=(mean.shape[0], 1, 1))
        spread = given.parameters["crisis"] ** pt.as_tensor(IS_CRISIS)[kind]
        shocks = spread * pm.Normal.dist(shape=mean.shape) / pt.sqrt(precision)
        return mean + given.errors(shocks, pt.as_tensor(FORCES)[kind], colourer)

    parts = (*(pt.as_tensor(noise.parameters[name], dtype="float64") for name in USUAL), *noise.design)
    pm.CustomDist("y", mean, colourer, *parts, dist=draw, logp=log_density, observed=outcome, dims=VALUE)
