"""The closed form for weights that are expected to sum to one, given the noise.

    y = X β + ε,  ε ~ N(0, I)        β on model m ~ N(bₘ, g (XₘᵀXₘ)⁻¹),  and β = 0 off it

bₘ divides the forecast between the model's families of members. With k members, the least-squares
residual RSS, and F the further squares that bₘ leaves,

    log p(y | m, g) = −k/2 · log(1 + g) − RSS/2 − F / 2(1 + g) + constant
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray
from scipy.special import logsumexp, softmax

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.spaces import Space

_LOG_G = np.arange(-14, 20, 0.25)  # a hierarchical prior has no mass that matters outside, and the integrand is smooth
_SUM_SD = 0.25  # the most that the weights' sum is expected to differ from one
_MOST_MODELS = 4096  # of a larger space, only the best so many are integrated


class Family(NamedTuple):
    """Members that err alike, and so count as one."""

    name: str
    share: float = 1.0  # of the forecast before any evidence, beside the other families'


def prior_shares(held: Bool[ndarray, "model member"], families: Sequence[Family]) -> Float[ndarray, "model member"]:
    """Each family in a model gets its share, which its members in the model split equally."""
    names, shares = zip(*families, strict=True)
    relatives = held.astype(np.float32) @ np.equal.outer(names, names)
    each = held * np.array(shares) / np.maximum(relatives, 1)
    return each / each.sum(1, keepdims=True)


def bounded(g: Any, gram: Any, families: Sequence[Family]) -> Any:
    """A learnt g, held under a bound that grows with what the record can tell. It takes arrays or tensors.

    Where members have forecast little change, XᵀX is small, and a free g would let one odd window give wild weights.
    """
    shares = prior_shares(np.ones((1, len(families)), bool), families)[0]
    most = _SUM_SD**2 * (gram * np.outer(shares, shares)).sum()
    return g * most / (g + most)


def candidate_models(problem: Problem, prior: Prior) -> tuple[Space, Int[ndarray, " model"]]:
    """The space, and those of its models that hold a member and have a g-prior."""
    space = Space.of(problem, prior)
    return space, np.flatnonzero(np.isfinite(space.log_prior) & (space.size > 0))


@dataclass(frozen=True, eq=False)
class Shares:
    """The posterior over pairs of a model and a value of g."""

    space: Space
    models: Int[ndarray, " model"]
    centre: Float[ndarray, "model member"]
    g: Float[ndarray, "model node"]
    probability: Float[ndarray, "model node"]
    log_evidence: float  # up to a constant that no prior changes

    @classmethod
    def solve(cls, problem: Problem, prior: Prior, families: Sequence[Family]) -> Self:
        """`problem` has no intercept and no prior mean, and its rows are whitened."""
        space, models = candidate_models(problem, prior)
        centre = prior_shares(space.includes(models), families)
        size = space.size[models, None]
        residual = space.unexplained[models, None] * problem.total_squares
        gap = space.ols[:, models].T - centre
        further = ((gap @ problem.gram[:-1, :-1]) * gap).sum(1, keepdims=True)

        def log_joint(g: ndarray, kept: ndarray | slice) -> ndarray:
            log_evidence = -size[kept] * np.log1p(g) - residual[kept] - further[kept] / (1 + g)
            return space.log_prior[models[kept], None] + log_evidence / 2

        best_g = np.maximum(further / size - 1, 0)
        kept = np.sort(np.argsort(-log_joint(best_g, slice(None))[:, 0])[:_MOST_MODELS])
        log_g_prior: ndarray | float = 0.0
        if prior.hierarchical:
            g = bounded(np.exp(_LOG_G), problem.gram[:-1, :-1], families)
            log_g_prior = prior.log_density(_LOG_G, problem.n) + np.log(_LOG_G[1] - _LOG_G[0])
        else:
            g = best_g[kept] if prior.g == "eb" else np.full(1, prior.fixed_g(problem.n, len(families)))
        joint = log_joint(g, kept) + log_g_prior
        nodes = np.broadcast_to(g, joint.shape)
        return cls(space, models[kept], centre[kept], nodes, softmax(joint), float(logsumexp(joint)))

    @property
    def shrinkage(self) -> float:
        """The mean of g / (1 + g): how far the weights move from their prior shares toward least squares."""
        return float((self.probability * self.g / (1 + self.g)).sum())

    @property
    def mean(self) -> Float[ndarray, " member"]:
        moved = (self.probability * self.g / (1 + self.g)).sum(1)
        return self.probability.sum(1) @ self.centre + moved @ (self.space.ols[:, self.models].T - self.centre)

    @property
    def sd(self) -> Float[ndarray, " member"]:
        shrinkage = self.g / (1 + self.g)
        mass, first, second = ((self.probability * shrinkage**power).sum(1) for power in range(3))
        gap = self.space.ols[:, self.models].T - self.centre
        within = (self.space.basis(self.models) ** 2).sum(-1)
        squares = mass @ self.centre**2 + first @ (2 * self.centre * gap + within) + second @ gap**2
        return np.sqrt(np.maximum(squares - self.mean**2, 0))

    @property
    def inclusion(self) -> Float[ndarray, " member"]:
        return self.probability.sum(1) @ self.space.includes(self.models)

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, ndarray]:
        """Independent draws of the weights, of which members are included, and of g / (1 + g)."""
        pairs = rng.choice(self.probability.size, count, p=self.probability.ravel())
        model, node = np.unravel_index(pairs, self.probability.shape)
        g = self.g[model, node]
        shrinkage = (g / (1 + g))[:, None]
        gap = self.space.ols[:, self.models[model]].T - self.centre[model]
        noise = np.einsum("dij,dj->di", self.space.basis(self.models[model]), rng.standard_normal(gap.shape))
        coef = self.centre[model] + shrinkage * gap + np.sqrt(shrinkage) * noise
        included = self.space.includes(self.models[model]).astype(float)
        return {"coef": coef, "included": included, "shrinkage": shrinkage[:, 0]}
