"""The beds to open, against the newsvendor's quantile and against trying every plan. All data is simulated."""

from itertools import groupby, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesbed
from bayesbed.planning.opening import Rules, best_blocks
from bayesbed.planning.plan import Costs, Ladder, plan_for


@pytest.fixture(scope="module")
def run(quick, steady):
    return quick(steady.assign(capacity=steady.groupby("site")["occupied"].transform("mean").round()), horizon=10)


def test_with_no_rules_it_is_the_newsvendors_quantile(run):
    forecast = run.forecast()
    plan = plan_for(forecast, Costs(bed_cost=1, shortfall_cost=8))
    quantile = np.quantile(forecast.samples, 7 / 8, axis=1).ravel()
    assert np.abs(plan.table["beds"] - quantile).max() < 1
    short = np.maximum(forecast.demand.values - plan.table["beds"].to_numpy().reshape(4, 10, 1), 0).mean(2)
    np.testing.assert_allclose(plan.table["short"], short.ravel(), atol=1e-3)
    assert plan.summary.set_index("choice")["cost"].idxmin() == "plan"
    assert plan.curve["short"].is_monotonic_decreasing and plan.curve["empty"].is_monotonic_increasing


def obeys(blocks, today, rules):
    for level in range(max(blocks) + 1):
        start = -1
        for is_open, run in groupby(count > level for count in (today, *blocks)):
            length = len(list(run))
            if is_open and start >= 0 and (start < rules.notice or length < min(rules.min_open, len(blocks) - start)):
                return False
            start += length
    return True


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    rules=st.builds(Rules, st.integers(0, 2), st.integers(1, 3), st.none() | st.integers(2, 5)),
)
def test_no_plan_that_obeys_the_rules_costs_less(seed, rules):
    rng = np.random.default_rng(seed)
    demand = rng.uniform(0, 22, (2, 4, 1)) + rng.uniform(0, 7, (2, 4, 30))
    ladder = Ladder.of(demand, np.repeat(rng.choice([10.0, 20.0], (2, 1)), 4, axis=1), block=10)
    blocks = best_blocks(ladder.gain(1, 3), ladder.today, rules)

    def cost(site, counts):
        beds = 10 * np.array(counts)
        return (beds + 3 * np.maximum(demand[site] - beds[:, None], 0).mean(1)).sum()

    allowed = [
        {counts: cost(site, counts) for counts in product(range(4), repeat=4) if obeys(counts, today, rules)}
        for site, today in enumerate(ladder.today[:, 0])
    ]
    first, second = (np.array(list(plans)) for plans in allowed)
    totals = np.add.outer(*(list(plans.values()) for plans in allowed))
    within = (first[:, None] + second).max(2) <= (rules.most or 9)
    assert blocks.sum(0).max() <= (rules.most or 9)
    assert sum(allowed[site][tuple(blocks[site])] for site in (0, 1)) == pytest.approx(totals[within].min(), rel=2e-4)


def test_the_command_plans_for_a_scenario_in_blocks(run, cli):
    run.save("run")
    costs = ["--bed-cost", 1, "--shortfall-cost", 5, "--block", 10, "--notice", 2, "--min-open", 3]
    code, output, _ = cli("plan", "run", *costs, "--out", "usual.csv")
    assert code == 0 and "today's beds" in output and not bayesbed.load("run").ledger.forecasts
    assert cli("plan", "run", *costs, "--scenario", "admissions=+30%", "--mean-stay", 3, "--out", "more.csv")[0] == 0
    usual, more = (pd.read_csv(name) for name in ("usual.csv", "more.csv"))
    assert (more["change"] % 10 == 0).all() and (more.groupby("site").head(2)["change"] <= 0).all()
    assert more.groupby("site")["beds"].last().sum() == pytest.approx(
        1.3 * usual.groupby("site")["beds"].last().sum(), rel=0.06
    )
    assert cli("plan", "run", *costs, "--limit", 650, "--out", "usual.csv")[0] == 0
    assert 640 < pd.read_csv("usual.csv").groupby("date")["beds"].sum().max() <= 650
    assert cli("plan", "run", "--bed-cost", 1)[0] == cli("plan", "run", "--bed-cost", 5, "--shortfall-cost", 1)[0] == 2
