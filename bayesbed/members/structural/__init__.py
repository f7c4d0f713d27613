"""A state-space model of occupancy in levels, which needs no training. docs/structural.md has the equations."""

from bayesbed.members.structural.member import Structural

__all__ = ["Structural"]
