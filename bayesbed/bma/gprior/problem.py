"""The regression that both engines solve, checked and reduced to its sufficient statistics."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Real
from numpy import ndarray

from bayesbed.core.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Problem:
    """yᵢ = α + (xᵢ − x̄)ᵀβ + εᵢ with Var εᵢ = σ²/wᵢ, and a prior on β centred at `prior_mean`.

    Without an intercept, α and x̄ are zero. Row i's likelihood is raised to `power[i]`, so that old or
    overlapping rows can count for less than one each; n is the sum of the powers.
    """

    X: Float[ndarray, "row member"]
    y: Float[ndarray, " row"]
    names: tuple[str, ...]
    weights: Float[ndarray, " row"]
    prior_mean: Float[ndarray, " member"]
    intercept: bool
    power: Float[ndarray, " row"]

    @classmethod
    def build(
        cls,
        X: Any,
        y: Any,
        *,
        intercept: bool = True,
        prior_mean: Any = None,
        weights: Any = None,
        effective_rows: float | None = None,
    ) -> Self:
        """Check a user's arrays or pandas objects."""
        forecasts = numbers(X, "X", 2)
        rows, members = forecasts.shape
        labelled = isinstance(X, pd.DataFrame)
        names = tuple(map(str, X.columns)) if labelled else tuple(f"x{j + 1}" for j in range(members))
        if members == 0 or len(set(names)) < members:
            raise InputError(f"X needs one column for each member, each with its own name; it has [{listing(names)}].")
        for label, other in (("y", y), ("weights", weights)):
            if labelled and isinstance(other, pd.Series) and len(other) == rows and not other.index.equals(X.index):
                raise InputError(f"X and {label} have different indexes. Align them, or pass arrays.")
        if labelled and isinstance(prior_mean, pd.Series):
            prior_mean = prior_mean.reindex(X.columns)
        row_weights = np.ones(rows) if weights is None else numbers(weights, "weights", 1, rows)
        if (row_weights <= 0).any():
            raise InputError(f"weights must be positive, and row {np.argmax(row_weights <= 0)} is not. Drop that row.")
        if effective_rows is not None and not 0 < effective_rows <= rows:
            raise InputError(f"effective_rows must lie in (0, {rows}]; it is {effective_rows}.")
        centre = np.zeros(members) if prior_mean is None else numbers(prior_mean, "prior_mean", 1, members)
        power = np.full(rows, effective_rows / rows if effective_rows else 1.0)
        problem = cls(forecasts, numbers(y, "y", 1, rows), names, row_weights, centre, intercept, power)
        if problem.df < 3:
            raise InputError(f"Averaging needs at least {3 + intercept} rows; there are {problem.n:g}.")
        if not problem.informative:
            raise InputError("y is constant, or the prior mean fits it exactly, so there is no noise to estimate.")
        return problem

    @property
    def n(self) -> float:
        return round(float(self.power.sum()), 9)

    @property
    def df(self) -> float:
        """n − 1 with an intercept, n without."""
        return self.n - self.intercept

    @cached_property
    def mass(self) -> Float[ndarray, " row"]:
        """Each row's say in the sums of squares."""
        return self.power * self.weights

    @cached_property
    def total_weight(self) -> float:
        return float(self.mass.sum())

    @cached_property
    def x_mean(self) -> Float[ndarray, " member"]:
        return self.mass @ self.X / self.total_weight * self.intercept

    @cached_property
    def y_mean(self) -> float:
        return float(self.mass @ self.y / self.total_weight) * self.intercept

    @cached_property
    def centred(self) -> Float[ndarray, "row column"]:
        """The centred members, then what the prior mean leaves of y."""
        members = self.X - self.x_mean
        table = np.column_stack([members, self.y - self.y_mean - members @ self.prior_mean])
        # What is left of a constant column is rounding error, which must not pass for signal.
        size = np.append(np.abs(self.X).max(0), np.abs(self.y).max())
        return table * (np.abs(table).max(0) > 1e-12 * size)

    @cached_property
    def gram(self) -> Float[ndarray, "column column"]:
        """The weighted cross-products of `centred`."""
        return (self.centred.T * self.mass) @ self.centred

    @property
    def total_squares(self) -> float:
        return float(self.gram[-1, -1])

    @property
    def informative(self) -> bool:
        return self.df >= 3 and self.total_squares > 0

    def new_rows(self, X: Any, weights: Any) -> tuple[Float[ndarray, "row member"], Float[ndarray, " row"]]:
        """Rows to predict, centred, with their weights. A DataFrame's columns are matched by name."""
        unnamed = self.names == tuple(f"x{j + 1}" for j in range(len(self.names)))
        if isinstance(X, pd.DataFrame):
            X = X.rename(columns=str)
            missing = [name for name in self.names if name not in X]
            if missing and not unnamed:
                raise InputError(f"X_new lacks the members {listing(missing)}.")
            X = X if missing else X[list(self.names)]
        rows = numbers(np.atleast_2d(X), "X_new", 2)
        if rows.shape[1] != len(self.names):
            raise InputError(f"X_new has {rows.shape[1]} columns, but there are {len(self.names)} members.")
        row_weights = np.ones(len(rows)) if weights is None else numbers(weights, "weights", 1, len(rows))
        if (row_weights <= 0).any():
            raise InputError("weights must be positive.")
        return rows - self.x_mean, row_weights

    def typical_rows(self, most: int) -> tuple[Int[ndarray, " kept"], Real[ndarray, " kept"]]:
        """At most `most` rows, picked in proportion to their power, always the same; and how often each was."""
        if len(self.y) <= most:
            return np.arange(len(self.y)), self.power
        order = np.random.default_rng(0).permutation(len(self.y))
        marks = (np.arange(most) + 0.5) * self.n / most
        return np.unique(order[np.searchsorted(np.cumsum(self.power[order]), marks)], return_counts=True)

    def thinned(self, most: int) -> Self:
        keep, counts = self.typical_rows(most)
        rows = (self.X[keep], self.y[keep], self.names, self.weights[keep])
        return type(self)(*rows, self.prior_mean, self.intercept, counts * min(self.n, most) / counts.sum())


def numbers(values: Any, label: str, dimensions: int, length: int | None = None) -> Float[ndarray, "..."]:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label} must hold numbers only: {error}.") from None
    if array.ndim != dimensions or length not in (None, len(array)):
        wanted = "rows by members" if dimensions == 2 else f"a vector of length {length}"
        raise InputError(f"{label} must be {wanted}; its shape is {array.shape}.")
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise InputError(f"{label} has a missing or infinite value at position {row}. Drop or fill such rows.")
    return array
