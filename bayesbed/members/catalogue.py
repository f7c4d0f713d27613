"""The built-in members by name."""

from bayesbed.core.spec import ORDERS
from bayesbed.members.member import Member
from bayesbed.members.naive import LastValue, SeasonalLastValue
from bayesbed.members.statespace import Arima, Ets


def built_in(name: str) -> Member:
    """`name` has passed the specification's checks."""
    if match := ORDERS.fullmatch(name):
        p, d, q, seasonal_p, seasonal_d, seasonal_q, season = (int(order or 0) for order in match.groups())
        return Arima(name, (p, d, q, seasonal_p, seasonal_d, seasonal_q, season))
    members: list[Member] = [LastValue(), SeasonalLastValue(), Ets(), Arima("arima"), Arima("sarima")]
    return {member.name: member for member in members}[name]
