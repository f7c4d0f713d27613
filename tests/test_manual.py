"""The docs' commands and the examples run, with the default specification cut down."""

import json
import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest

import bayesbed

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
ALONE = [DOCS / "tutorial.md", DOCS / "morning-job.md"]  # each starts from an empty folder
FIRST = DOCS / "weekly-routine.md"  # it makes the files and the run that the other pages use
FOLLOWING = sorted(set(DOCS.glob("*.md")) - {FIRST, *ALONE})


@pytest.fixture
def small_default(monkeypatch, small):
    cut_down = small.changed({"networks.kinds": ["tdnn"], "pool.members": ["structural"], "baselines.members": []})
    load = bayesbed.Spec.load
    monkeypatch.setattr(
        bayesbed.Spec, "load", lambda source="default": cut_down if source == "default" else load(source)
    )


def blocks(page, language):
    return re.findall(rf"```({language})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def follow(page, cli):
    """Do as the page says. A block of TOML or CSV is a file to save if its first line is a comment that names one."""
    names = {}
    for language, code in blocks(page, "sh|python|toml|csv"):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                exit_code, _, errors = cli(*arguments)
                may_alert = "--alert" in arguments or "--config" in arguments
                assert program == "bayesbed" and exit_code in ((0, 3) if may_alert else (0,)), f"{line}\n{errors}"
        elif named := re.match(rf"# (\S+\.{language})\n", code):
            Path(named[1]).write_text(code[named.end() :], encoding="utf-8")


def test_the_commands_in_the_docs_run(cli, small_default):
    for page in (FIRST, *FOLLOWING):
        follow(page, cli)
    assert all(Path(name).exists() for name in ("report.html", "forecast.xlsx", "backtest/scores.csv", "python-run"))


@pytest.mark.parametrize("page", ALONE, ids=lambda page: page.stem)
def test_a_stranger_can_follow(page, cli):
    follow(page, cli)
    assert all(Path("today", name).stat().st_size for name in ("beds.html", "summary.txt", "tables/forecast.csv"))


def test_the_specification_in_the_docs_loads(tmp_path):
    (tmp_path / "mine.toml").write_text(blocks(DOCS / "specifications.md", "toml")[0][1])
    assert bayesbed.Spec.load(tmp_path / "mine.toml").windows.lookback == 52


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            assert not anchor or anchor in anchors(linked), f"{page.name}: {target}#{anchor}"


def test_the_example_of_an_own_member(cli, small_default):
    runpy.run_path(str(ROOT / "examples" / "own_member.py"), run_name="__main__")
    assert "back to the mean" in Path("own-member-run/tables/weights.csv").read_text()


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_the_notebook(small_default, monkeypatch, wards, tmp_path):
    monkeypatch.setattr(bayesbed, "example", lambda name: wards)
    briefly = {"tune": 2, "cores": 1, "quiet": True, "nuts": {"max_treedepth": 2}}
    briefly |= {"compile_kwargs": {"mode": "FAST_COMPILE"}, "compute_convergence_checks": False}
    sample = pm.sample
    monkeypatch.setattr(pm, "sample", lambda draws, **options: sample(4, **options | briefly))
    names = {}
    for cell in json.loads((ROOT / "examples" / "bayesian_workflow.ipynb").read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    plt.close("all")
    found, run = names["found"], names["run"]
    assert "The closed form and NUTS agree" in found.verdict[0]
    scores, doubt = (found.tables[name].set_index("method") for name in ("scores", "doubt"))
    assert {"MC dropout", "best single network", "plain mean", "stacking"} < set(scores.index)
    np.testing.assert_allclose(scores.loc["NUTS"], scores.loc["closed form"], rtol=0.15, atol=0.06)
    assert (doubt["coverage_95"] < 0.7).all() and (doubt["sd_of_mean"] > 0).all()
    assert (scores["coverage_95"] > 0.85).all()
    found.save(tmp_path)
    assert (tmp_path / "index.html").read_text().count("<img") == 4
    origins = names["az"].from_netcdf(tmp_path / "mc_dropout.nc")["observed_data"]["origin"]
    assert origins.min() >= run.panel.dates()[run.spans.validation - 1]


def test_the_rki_example_on_a_local_copy(shared, cli, small_default):
    example, copy = runpy.run_path(str(ROOT / "examples" / "rki_report.py")), shared / "data" / "germany-states.csv"
    both = example["load"](copy).merge(bayesbed.read(shared / "bench" / "germany-icu.csv"), on=["site", "date"])
    assert len(both) == 16 * 328
    assert both["occupied_x"].to_numpy() == pytest.approx(both["occupied_y"].to_numpy(), abs=0.01)
    assert (both["occupied_x"] <= both["capacity_x"]).all()
    example["main"](copy)
    assert "Thüringen" in Path("rki-report.html").read_text(encoding="utf-8")
