"""Model spaces, with the least-squares fit of every model in them."""

from abc import ABC, abstractmethod

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.core.errors import InputError

MAX_SUBSET_MEMBERS = 22
_COLLINEAR = 1e-10  # a member with less of its variance unexplained by the others adds nothing to them


class Space(ABC):
    """Models that have no g-prior, being collinear or too large for the rows, get prior probability zero."""

    size: Int[ndarray, " model"]
    ols: Float[ndarray, "member model"]
    unexplained: Float[ndarray, " model"]  # 1 − R²
    log_prior: Float[ndarray, " model"]

    @staticmethod
    def of(problem: Problem, prior: Prior) -> "Space":
        space = Subsets(problem) if prior.space == "subsets" else Singles(problem)
        space.log_prior[space.size > problem.df - 2] = -np.inf
        if np.isinf(space.log_prior).all():
            raise InputError("Every member is constant, so there is no model to average.")
        space.log_prior += prior.log_model_prior(space.size, len(problem.names))
        space.log_prior -= np.log(np.exp(space.log_prior).sum())
        space.unexplained = space.unexplained.clip(0, 1)
        return space

    @abstractmethod
    def includes(self, models: Int[ndarray, " model"]) -> Bool[ndarray, "model member"]:
        """Which members each model holds."""

    @abstractmethod
    def inclusion(self, probability: Float[ndarray, " model"]) -> Float[ndarray, " member"]:
        """For each member, the total over the models that hold it."""

    @abstractmethod
    def inverse_sum(self, weight: Float[ndarray, " model"]) -> Float[ndarray, "member member"]:
        """Σₘ weightₘ (XₘᵀXₘ)⁻¹, padded with zeros."""

    @abstractmethod
    def basis(self, models: Int[ndarray, " model"]) -> Float[ndarray, "model member member"]:
        """Rₘ⁻¹ of Xₘ = QₘRₘ, padded with zeros."""


class Singles(Space):
    """Model j holds member j alone."""

    def __init__(self, problem: Problem) -> None:
        squares = np.diag(problem.gram)[:-1]
        cross = problem.gram[-1, :-1]
        self._inverse = 1 / np.where(squares > 0, squares, np.inf)
        self.size = np.ones(len(cross), int)
        self.ols = np.diag(cross * self._inverse)
        self.unexplained = 1 - cross**2 * self._inverse / problem.total_squares
        self.log_prior = np.where(squares > 0, 0.0, -np.inf)

    def includes(self, models: Int[ndarray, " model"]) -> Bool[ndarray, "model member"]:
        return models[:, None] == np.arange(len(self.size))

    def inclusion(self, probability: Float[ndarray, " model"]) -> Float[ndarray, " member"]:
        return probability

    def inverse_sum(self, weight: Float[ndarray, " model"]) -> Float[ndarray, "member member"]:
        return np.diag(weight * self._inverse)

    def basis(self, models: Int[ndarray, " model"]) -> Float[ndarray, "model member member"]:
        return self.includes(models)[:, None, :] * np.diag(np.sqrt(self._inverse))


class Subsets(Space):
    """Model m holds member j when bit j of m is set.

    The models form a binary tree, and each level of it is one vectorised step of the sweep operator
    (Goodnight 1979) on the columns not yet swept. That fits all 2^K models in O(K·2^K).
    """

    def __init__(self, problem: Problem) -> None:
        members = len(problem.names)
        if members > MAX_SUBSET_MEMBERS:
            raise InputError(
                f"The closed form averages every subset of at most {MAX_SUBSET_MEMBERS} members; there are "
                f"{members}. Drop some, or use space='single'."
            )
        table = problem.gram[:, :, None]
        size = np.zeros(1, int)
        valid = np.ones(1, bool)
        self._directions: list[
            Float[ndarray, "member model"]
        ] = []  # level j: member j made orthonormal to each model before it
        for j in range(members):
            column, rest = table[:, 0], table[:, 1:]
            half = table.shape[2]
            fresh = column[j] > _COLLINEAR * problem.gram[j, j]
            inverse = 1 / np.where(fresh, column[j], np.inf)
            slope = rest[j] * inverse
            table = np.empty((members + 1, members - j, 2 * half))
            table[..., :half] = rest
            np.subtract(rest, column[:, None] * slope, out=table[..., half:])
            table[j, :, :half], table[j, :, half:] = 0, slope
            direction = -column[: j + 1]
            direction[j] = 1
            self._directions.append(direction * np.sqrt(inverse))
            size = np.concatenate([size, size + 1])
            valid = np.concatenate([valid, valid & fresh])
        self.size = size
        self.ols = table[:-1, 0]
        self.unexplained = table[-1, 0] / problem.total_squares
        self.log_prior = np.where(valid, 0.0, -np.inf)

    def includes(self, models: Int[ndarray, " model"]) -> Bool[ndarray, "model member"]:
        return (models[:, None] >> np.arange(len(self._directions))) & 1 == 1

    def _below(self, weight: Float[ndarray, " model"]) -> list[Float[ndarray, " node"]]:
        """At each level, the total weight of the models under each node that takes the level's member."""
        totals = []
        for _ in self._directions:
            without, taken = weight.reshape(2, -1)
            totals.append(taken)
            weight = without + taken
        return totals[::-1]

    def inclusion(self, probability: Float[ndarray, " model"]) -> Float[ndarray, " member"]:
        return np.array([total.sum() for total in self._below(probability)])

    def inverse_sum(self, weight: Float[ndarray, " model"]) -> Float[ndarray, "member member"]:
        total = np.zeros((len(self._directions),) * 2)
        for j, (direction, below) in enumerate(zip(self._directions, self._below(weight), strict=True)):
            total[: j + 1, : j + 1] += (direction * below) @ direction.T
        return total

    def basis(self, models: Int[ndarray, " model"]) -> Float[ndarray, "model member member"]:
        basis = np.zeros((len(models), len(self._directions), len(self._directions)))
        for j, direction in enumerate(self._directions):
            basis[:, : j + 1, j] = (direction[:, models % 2**j] * (models >> j & 1)).T
        return basis
