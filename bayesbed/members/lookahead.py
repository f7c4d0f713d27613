"""The guard against a member that peeks past its origin. It would win the weights, and then fail in use."""

import numpy as np

from bayesbed.core.errors import InputError
from bayesbed.core.state import State
from bayesbed.members.outside.panel import OriginByOrigin
from bayesbed.members.protocol import Member
from bayesbed.past.context import Context

_SITES = 4  # the best-observed ones, so that the guard costs little on a large panel
_ROUNDING = 1e-3  # on the root scale; single precision differs by less between batches


def refuse_look_ahead(member: Member, state: State, context: Context) -> None:
    """Forecast from an earlier origin twice: with the later values in sight, and without."""
    if isinstance(member, OriginByOrigin):  # it is never shown them
        return
    panel = context.panel
    best = np.sort(np.argsort(-np.isfinite(panel.values).sum(1), kind="stable")[:_SITES])
    whole = Context(panel.select([panel.sites[row] for row in best]), context.screen)
    origin = max(len(panel) - member.spec.steps_ahead - 1, len(panel) // 2)
    in_sight = member.predict(state, whole, np.array([origin, len(panel) - 1]))
    unseen = member.predict(state, whole.as_of(origin), np.array([origin]))
    for first, second in zip(in_sight, unseen, strict=True):
        if not np.allclose(first[:, 0], second[:, 0], rtol=0, atol=_ROUNDING, equal_nan=True):
            raise InputError(
                f"The forecast of member {member.name!r} changes with the values after its origin. "
                "Make row i of predict use y[: origins[i] + 1] only."
            )
