"""The pool: which members a specification names, and what each is there for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from bayesbed.core.errors import InputError, listing
from bayesbed.core.spec import Spec
from bayesbed.members.catalogue import built_in
from bayesbed.members.neural.member import NetworkMember
from bayesbed.members.protocol import Member
from bayesbed.members.series import SeriesModel, SiteBySite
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
    def of(cls, spec: Spec, own: Sequence[SeriesModel] = ()) -> Self:
        *earlier, last = spec.search.methods
        averaged: list[Member] = [NetworkMember(kind, spec, kind, last) for kind in spec.networks.kinds]
        averaged += [built_in(name, spec) for name in dict.fromkeys(spec.pool.members + spec.baselines.members)]
        by_method = {
            method: [NetworkMember(f"{kind} ({method})", spec, kind, method) for kind in spec.networks.kinds]
            for method in earlier
        }
        compared: list[Member] = [network for networks in by_method.values() for network in networks]
        compared += [built_in(name, spec) for name in spec.baselines.compare]
        for model in own:
            taken = [member.name for member in averaged + compared]
            if model.name in (*taken, BEST_MEMBER, FORECAST, PLAIN_MEAN, REFERENCE):
                raise InputError(f"The name {model.name!r} is taken. The pool has {listing(taken, 20)}.")
            averaged.append(SiteBySite(model, spec))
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


def _names(members: Sequence[Member]) -> tuple[str, ...]:
    return tuple(member.name for member in members)
