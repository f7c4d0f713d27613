"""The built-in members by name. A new kind of member is one line of BUILT_IN."""

from collections.abc import Callable

from bayesbed.core.errors import InputError, listing
from bayesbed.core.spec import Spec
from bayesbed.members.flow.member import PatientFlow
from bayesbed.members.neural.ridge import Ridge
from bayesbed.members.pretrained.member import Pretrained
from bayesbed.members.protocol import Member
from bayesbed.members.series import SeriesModel, SiteBySite
from bayesbed.members.statistical.naive import LastValue, SeasonalLastValue
from bayesbed.members.statistical.statespace import ORDERS, Arima, Ets
from bayesbed.members.structural import Structural


def _site_by_site(model: Callable[[str], SeriesModel]) -> Callable[[str, Spec], Member]:
    return lambda name, spec: SiteBySite(model(name), spec)


BUILT_IN: dict[str, Callable[[str, Spec], Member]] = {
    "pretrained": Pretrained,
    "structural": Structural,
    "flow": PatientFlow,
    "ridge": Ridge,
    "last-value": _site_by_site(LastValue),
    "seasonal-last-value": _site_by_site(SeasonalLastValue),
    "ets": _site_by_site(Ets),
    "arima": _site_by_site(Arima),
    "sarima": _site_by_site(Arima),
}
UNTRAINED = ("pretrained", "structural", "flow")  # they learn nothing in a fit, so all the history can test them


def built_in(name: str, spec: Spec) -> Member:
    key = name.partition("(")[0] if ORDERS.fullmatch(name) else name
    if key not in BUILT_IN:
        raise InputError(
            f"There is no member {name!r}. Choose from {listing(BUILT_IN, 20)}, "
            "'arima(3,1,1)' or 'sarima(3,0,1)(1,0,1)[52]'."
        )
    return BUILT_IN[key](name, spec)
