"""The periods in which some sites may be shut, and what is then left in their paths. `past/shut_days.py` finds them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.beds import Beds, in_share

type Drawn = Float[ndarray, "_ horizon _"]  # for all the sites, and for each path or for all

_SURE = 0.95  # with this chance of being shut, a day's usual beds are those of a shut day


class Shut(NamedTuple):
    """A path in which a site is shut on one day has it shut on every likelier one."""

    rows: Int[ndarray, " site"]
    chance: Float[ndarray, "site horizon"]
    patients_left: Float[ndarray, " site"]  # on average
    beds_left: Float[ndarray, " site"]  # as a share
    added: Float[ndarray, "site horizon"]  # patients who are in all the same, such as booked ones

    def send_home(self, patients: Drawn, whole: Bool[ndarray, " _"]) -> None:
        """In place. The number who stay is Poisson, and no more than there would have been."""
        for place, row, is_shut in self._by_site(patients.shape[2]):
            expected = np.broadcast_to(self.patients_left[place] + self.added[place, :, None], is_shut.shape)
            staying = np.random.default_rng(row).poisson(expected) if whole[row] else expected
            np.minimum(patients[row], staying, out=patients[row], where=is_shut, casting="unsafe")

    def fewer_beds(self, opened: Drawn, beds: Beds, count: int) -> Drawn:
        """The beds in `count` paths, from those that would have been `opened`."""
        if (self.beds_left == 1).all():
            return opened
        opened = np.broadcast_to(opened, (*opened.shape[:2], count)).copy()
        for place, row, is_shut in self._by_site(count):
            fewer = opened[row] * self._beds_left(beds)[place, :, None]
            opened[row] = np.where(is_shut, fewer.round() if beds.whole[row] else fewer, opened[row])
        return opened

    def planned(self, beds: Beds) -> Float[ndarray, "_ horizon"]:
        """The planned beds, with fewer on the days on which a site is all but sure to be shut."""
        planned = beds.planned.copy()
        planned[self.rows] *= np.where(self.chance > _SURE, self._beds_left(beds), 1)
        return np.where(beds.whole[:, None], planned.round(), planned)

    def only_if_sure(self) -> "Shut":
        return self._replace(chance=np.where(self.chance > _SURE, self.chance, 0))

    def _beds_left(self, beds: Beds) -> Float[ndarray, "site horizon"]:
        """Beds that the user states are kept, as are those of a day with added patients."""
        return np.where(np.isnan(beds.stated[self.rows]) & (self.added < 0.5), self.beds_left[:, None], 1)

    def _by_site(self, count: int) -> Iterator[tuple[int, int, Bool[ndarray, "horizon path"]]]:
        for place, row in enumerate(self.rows.tolist()):
            yield place, row, in_share(row, self.chance[place, :, None], count)
