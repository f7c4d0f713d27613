"""Sites that were renamed, split or merged, whose patients must not be counted twice."""

from collections.abc import Collection
from itertools import product

import numpy as np
import pandas as pd
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.errors import listing
from bayesbed.core.options import option
from bayesbed.reading.apply.checks import calendar_of
from bayesbed.reading.apply.parts import within
from bayesbed.reading.cells.sites import site_key
from bayesbed.reading.description import equation
from bayesbed.reading.propose.proposal import Proposal

_SLACK = 2  # patients, by which a small ward's count may move overnight
_COMPARED = 7  # last counts of a site that has ended
_NO_COINCIDENCE = 30  # patients in all, in counts that two sites share
_LATE = 2  # periods for which a site may only be late


def propose(rows: pd.DataFrame, proposal: Proposal, new: Collection[str] | None = None) -> None:
    """One site's reports end before another's begin, with about as many patients. In an update, that one is `new`."""
    counted = rows[rows["occupied"].notna() & ~rows["site"].isin(proposal.description.totals)]
    if (counted["date"] == counted["date"].max()).sum() == counted["site"].nunique():  # none has ended
        return
    period, dates = pd.factorize(counted["date"], sort=True)
    counted = counted.reindex(columns=["site", "occupied", "capacity"]).assign(period=period)
    spans = counted.groupby("site", observed=True)["period"].agg(["min", "max"])
    _propose_relabelled(counted, spans, proposal, new)
    if spans["max"].min() >= spans["min"].max():
        return
    by_site = counted.sort_values("period", kind="stable").groupby("site", observed=True)
    first, last = (end.to_numpy(float) for end in (by_site.first(), by_site.last()))
    first_patients, first_beds, begins = first.T
    last_patients, last_beds, ends = last.T
    names = spans.index.astype(str)
    patience = calendar_of(pd.Series(dates), None).frequency.silent_after
    successors = proposal.description.successors
    taken = names.isin([*successors, *proposal.description.separate])
    explained = names.isin([*proposal.description.separate, *(site for sites in successors.values() for site in sites)])
    explained |= (begins == 0) | (False if new is None else ~names.isin(new))

    def likeness(old: Int[ndarray, " old"], begun: Int[ndarray, " new"]) -> int:
        """2 if the new sites seem to continue the old ones, 1 if they may, and otherwise 0."""
        before, after = last_patients[old].sum(), first_patients[begun].sum()
        if max(before, after) > 2 * min(before, after) + _SLACK:
            return 0
        change_of_beds = abs(last_beds[old].sum() - first_beds[begun].sum())  # NaN where it is not known
        one, other = site_key(names[old[0]]), site_key(names[begun[0]])
        alike = len(old) == len(begun) == 1 and (one in other or other in one)
        only_late = ends[old].max() >= len(dates) - 1 - _LATE and change_of_beds > 0
        as_many = abs(after - before) <= before / 4 + _SLACK and not only_late
        return 2 if as_many or alike or change_of_beds == 0 else 1

    for least, start in product((2, 1), np.unique(begins[~explained])):
        ended = np.flatnonzero((ends < start) & (ends >= start - patience) & ~taken)
        ended = ended[np.argsort(-ends[ended], kind="stable")]
        starting = np.flatnonzero((begins == start) & ~explained)
        if not len(ended) or not len(starting):
            continue
        together = ended[ends[ended] >= ends[ended[0]] - _LATE]
        for old, begun in product([together, *ended[:, None]], [starting, *starting[:, None]]):
            if taken[old].any() or explained[begun].any() or likeness(old, begun) < least:
                continue
            taken[old] = explained[begun] = True
            still_counted = ends[old].max() >= len(dates) - 1 - patience
            if least == 2 or new is not None:
                _put_forward(list(names[old]), list(names[begun]), proposal)
            elif proposal.adds_up and still_counted:
                _put_forward(list(names[old]), list(names[begun]), proposal, is_open=True)


def _propose_relabelled(
    counted: pd.DataFrame, spans: pd.DataFrame, proposal: Proposal, new: Collection[str] | None
) -> None:
    """An export may give past dates the new name too. Then a site that goes on repeats the last counts of the old."""
    ended = spans.index[spans["max"] < spans["max"].max()]
    ended = ended[~ended.isin([*proposal.description.successors, *proposal.description.separate])]
    if ended.empty:
        return
    last = counted[counted["site"].isin(ended)].sort_values("period").groupby("site", observed=True).tail(_COMPARED)
    others = counted[counted["period"].isin(last["period"])]
    others = others if new is None else others[others["site"].isin(new)]
    same = last[last["occupied"] > 0].merge(others, on=["period", "occupied"], suffixes=("", "_new"))
    pairs = same.groupby(["site", "site_new"], observed=True)["occupied"].agg(["size", "sum", "nunique"])
    for (old, successor), size, _, distinct in pairs[
        (pairs["sum"] >= _NO_COINCIDENCE) & (pairs["size"] > 1)
    ].itertuples():
        begins, goes_on_to = spans.loc[successor]
        end = spans["max"][old]
        repeats_all = size == _COMPARED and distinct > 2
        overlaps_briefly = size == end - begins + 1 > 1 and begins > spans["min"][old]
        if goes_on_to > end and (repeats_all or overlaps_briefly) and old not in proposal.description.successors:
            _put_forward([str(old)], [str(successor)], proposal)


def propose_for_summed_parts(rows: pd.DataFrame, whole: str, proposal: Proposal) -> None:
    """A run keeps no counts of the parts that it sums, but it sees when a new one comes instead of one it expects."""
    description = proposal.description
    expected = (description.parts or {}).get(site_key(whole), {})
    settled = set(map(site_key, [*description.totals, *description.successors, *description.separate]))
    reports = rows.dropna(subset="occupied").astype({"site": str})
    keys = reports["site"].map(site_key)
    is_new = ~keys.isin([*expected, *settled])
    if not is_new.any():
        return
    since = pd.Index([reports["date"][is_new].min()])
    going_on = {*keys[reports["date"] >= since[0]], *settled}
    ended = [part for part, stretches in expected.items() if part not in going_on and within(stretches, since).all()]
    _put_forward(ended, list(reports["site"][is_new].unique()), proposal)


def _put_forward(old: list[str], new: list[str], proposal: Proposal, is_open: bool = False) -> None:
    for site in old:
        finding = f"{site!r} may now be called {listing(new)}: its reports end, and those go on from them."
        otherwise = f"If not, add {option('separate', site)}."
        if is_open:
            proposal.ask(f"{finding} If so, add {option('renamed')}. {otherwise}", renamed=equation(site, new))
        else:
            proposal.suspect("renamed", equation(site, new), finding, otherwise)
