"""The networks as corrections to the pretrained member, on simulated wards."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from bayesbed.core.calendar import Calendar
from bayesbed.core.panel import Panel
from bayesbed.members.neural.member import NetworkMember
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.pretrained.member import Pretrained
from bayesbed.members.protocol import Resources
from bayesbed.past.context import Context

ORIGINS = np.arange(400, 490, 3)


def wards(echo=0.0):
    """Each day's shock comes back, times `echo`, four days later. No simulated ward of the pretraining does that."""
    shocks = np.random.default_rng(0).normal(0, 5, (4, 500))
    values = 200 + lfilter([1], [1, 0, 0, 0, -echo], shocks)
    return Context(Panel(tuple("abcd"), Calendar("daily"), 18000, values))


def forecast(member, context):
    known = context.as_of(ORIGINS[0])
    state = member.fit(known, Spans.split(known.panel, member.spec), Resources()).final
    return state, member.predict(state, context, ORIGINS)


def error(context, predicted):
    return np.abs(context.history.rooted[:, ORIGINS[:, None] + np.arange(1, 5)] - predicted.location).mean()


@pytest.fixture(scope="module")
def spec(small):
    return small.changed({"networks.kinds": ["tdnn"], "training.epochs": 30})


@pytest.mark.parametrize(("echo", "most"), [(0, 1.02), (0.8, 0.9)])
def test_a_network_learns_what_pretrained_misses_and_otherwise_stays_with_it(spec, echo, most):
    context = wards(echo)
    network = forecast(NetworkMember("tdnn", spec, "tdnn", "random"), context)[1]
    pretrained = forecast(Pretrained("pretrained", spec), context)[1]
    assert error(context, network) < most * error(context, pretrained)


def test_a_network_keeps_the_pretrained_weights_that_it_corrects(spec):
    member = NetworkMember("tdnn", spec, "tdnn", "random")
    state, before = forecast(member, wards())
    silenced = {name: values * 0 for name, values in state.arrays.items() if name.startswith("base/")}
    after = member.predict(replace(state, arrays=state.arrays | silenced), wards(), ORIGINS)
    assert np.abs(after.location - before.location).mean() > 0.05


def test_a_short_history_moves_a_network_less_the_more_the_simulated_wards_count(spec):
    context = wards(0.8)
    base = forecast(Pretrained("pretrained", spec), context)[1].location
    specs = (spec.changed({"windows.simulated": worth}) for worth in (1, 100_000))
    free, held = (forecast(NetworkMember("tdnn", each, "tdnn", "random"), context)[1].location for each in specs)
    assert np.abs(held - base).mean() < 0.02 * np.abs(free - base).mean()
