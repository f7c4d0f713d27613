"""The noise's parameters, and their priors. These are weak, so that the record decides where it can."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

NORMAL_NU = 1e5  # the degrees of freedom that stand for normal noise
LEAST_NU = 3  # heavier tails are absurd once a root is squared

type Array = Any  # NumPy's or PyTensor's
type Parameters = dict[str, Array]


class NormalPrior(NamedTuple):
    """A normal prior on a parameter's logarithm, or on the parameter itself."""

    link: Literal["log", "identity"]
    median: float
    sd: float

    def value(self, standard: float) -> float:
        """From a scale without bounds, on which the prior is about standard normal."""
        if self.link == "log":
            return self.median * float(np.exp(self.sd * standard))
        return self.median + self.sd * standard

    def standard(self, value: float) -> float:
        return float(np.log(value / self.median) if self.link == "log" else value - self.median) / self.sd

    def log_density(self, standard: float) -> float:
        return -(standard**2) / 2


class FractionPrior(NamedTuple):
    """The parameter is a function of a fraction f ~ Beta(1, b): its odds f / (1 − f), or LEAST_NU / f."""

    link: Literal["odds", "tails"]
    b: float

    def of_fraction(self, fraction: Array) -> Array:
        return fraction / (1 - fraction) if self.link == "odds" else LEAST_NU / fraction

    @property
    def median(self) -> float:
        return self.of_fraction(1 - 0.5 ** (1 / self.b))

    def value(self, standard: float) -> float:
        """From the fraction's logit."""
        return float(self.of_fraction(special.expit(standard)))

    def standard(self, value: float) -> float:
        return float(np.log(value) if self.link == "odds" else special.logit(LEAST_NU / value))

    def log_density(self, standard: float) -> float:
        return float(special.log_expit(standard) + self.b * special.log_expit(-standard))


PRIORS: dict[str, NormalPrior | FractionPrior] = {
    "sigma": NormalPrior("log", 1.0, 0.25),  # the factor on the members' own widths
    "nu": FractionPrior("tails", 1),
    "slope": NormalPrior("identity", 0.0, 0.15),  # how that factor changes with the horizon
    "skew": NormalPrior("identity", 0.0, 0.3),  # rises reach exp(skew) times as far as they would, and falls less far
    "shared": FractionPrior("odds", 2),  # the variance of the shocks that all sites share, over a site's own
    "shared_drift": FractionPrior("odds", 2),  # that of a trend missed at all sites, by the end of the horizon
}
SHARED = ("shared", "shared_drift")  # they take several sites to learn

# One record can hardly tell these, so they have no prior unless the user gives one. A gain is the share of a misjudged
# width that persists, and `crisis` is the factor on every error in one.
STATED = {"gain_recent": 0.25, "gain_lasting": 0.15, "gain_site": 0.25, "crisis": 3.0}
NORMAL = {"nu": NORMAL_NU, "crisis": 1.0}  # what makes a site's own noise normal

USUAL: Parameters = {name: prior.median for name, prior in PRIORS.items()} | STATED
