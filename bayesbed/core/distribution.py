"""Distributions of occupancy."""

from typing import NamedTuple

from jaxtyping import Float
from numpy import ndarray

MEMBER_DF = 5  # members state their widths as the scale of a Student-t with these degrees of freedom


class StudentT(NamedTuple):
    """A member's forecast: on the root scale, location + scale · T, where T has MEMBER_DF degrees of freedom."""

    location: Float[ndarray, "site origin horizon"]
    scale: Float[ndarray, "site origin horizon"]
