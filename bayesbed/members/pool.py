"""The pool: which members a specification names, and what each is there for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

from bayesbed.core.errors import InputError, listing
from bayesbed.core.spec import Spec
from bayesbed.members.catalogue import built_in
from bayesbed.members.neural.member import NetworkMember
from bayesbed.members.outside.panel import OriginByOrigin
from bayesbed.members.protocol import Member
from bayesbed.members.series import SiteBySite, UserModel
from bayesbed.scoring.tables import BEST_MEMBER, FORECAST, PLAIN_MEAN, REFERENCE


@dataclass(frozen=True, eq=False)
class Pool:
    """`averaged` members make the forecast, and the others are only scored beside it.

    `by_method` holds the networks that each search method but the last chose. Their averages are scored too.
    """

    members: dict[str, Member]
    averaged: tuple[str, ...]
    by_method: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, spec: Spec, user_members: Sequence[UserModel] = ()) -> Self:
        *earlier, last = spec.search.methods
        averaged: list[Member] = [NetworkMember(kind, spec, kind, last) for kind in spec.networks.kinds]
        averaged += [built_in(name, spec) for name in dict.fromkeys(spec.pool.members + spec.baselines.members)]
        by_method = {
            method: [NetworkMember(f"{kind} ({method})", spec, kind, method) for kind in spec.networks.kinds]
            for method in earlier
        }
        compared: list[Member] = [network for networks in by_method.values() for network in networks]
        compared += [built_in(name, spec) for name in spec.baselines.compare]
        for model in user_members:
            refuse_taken(model.name, _names(averaged + compared))
            averaged.append(_adapted(model, spec))
        return cls(
            members={member.name: member for member in averaged + compared},
            averaged=_names(averaged),
            by_method={method: _names(networks) for method, networks in by_method.items()},
        )

    def only(self, names: Collection[str]) -> Self:
        """Without the members that could not be fitted."""

        def kept(group: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(name for name in group if name in names)

        return type(self)(
            members={name: member for name, member in self.members.items() if name in names},
            averaged=kept(self.averaged),
            by_method={method: kept(group) for method, group in self.by_method.items() if kept(group)},
        )


def refuse_taken(name: str, members: Collection[str]) -> None:
    if name in (*members, BEST_MEMBER, FORECAST, PLAIN_MEAN, REFERENCE):
        raise InputError(f"The name {name!r} is taken. The pool has {listing(members, 20)}.")


def _adapted(model: Any, spec: Spec) -> Member:
    """By which of the two public protocols it follows."""
    if hasattr(model, "predict"):
        return SiteBySite(model, spec)
    if hasattr(model, "forecast") and hasattr(model, "fit"):
        return OriginByOrigin(model, spec)
    raise InputError(
        f"Member {model.name!r} needs a method fit, and either forecast (all sites) or predict (one series)."
    )


def _names(members: Sequence[Member]) -> tuple[str, ...]:
    return tuple(member.name for member in members)
