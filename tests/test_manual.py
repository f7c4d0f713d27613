"""The docs' commands and the examples run, with the default specification cut down."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bayesbed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "docs" / "weekly-routine.md", ROOT / "docs" / "commands.md"]


@pytest.fixture
def small_default(monkeypatch, small):
    monkeypatch.setattr(bayesbed.Spec, "load", lambda source="default": small.changed({"networks.kinds": ["tdnn"]}))


def blocks(page, language):
    return re.findall(rf"```({language})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_commands_in_the_docs_run(cli, small_default):
    names = {}
    for language, code in (block for page in PAGES for block in blocks(page, "sh|python")):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            assert cli(*shlex.split(line, comments=True)[1:])[0] in (0, 3 * ("--alert" in line)), line
    assert all(Path(name).exists() for name in ("report.html", "forecast.xlsx", "backtest/scores.csv", "python-run"))


def test_no_other_page_has_commands_that_are_not_run():
    assert [page.name for page in (ROOT / "docs").glob("*.md") if page not in PAGES and blocks(page, "sh|python")] == []


def test_the_specification_in_the_docs_loads(tmp_path):
    (tmp_path / "mine.toml").write_text(blocks(ROOT / "docs" / "specifications.md", "toml")[0][1])
    assert bayesbed.Spec.load(tmp_path / "mine.toml").windows.lookback == 52


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text(encoding="utf-8").lower(), anchor


@pytest.mark.parametrize(
    ("name", "product"), [("own_member", "own-member-run"), ("fit_to_arviz", "weights-simulated.png")]
)
def test_example(name, product, cli, small_default, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    plt.close("all")
    assert Path(product).exists()


def test_the_rki_example_on_a_local_copy(shared, cli, small_default):
    example, copy = runpy.run_path(str(ROOT / "examples" / "rki_report.py")), shared / "data" / "germany-states.csv"
    both = example["load"](copy).merge(bayesbed.read(shared / "bench" / "germany-icu.csv"), on=["site", "date"])
    assert len(both) == 16 * 328
    assert both["occupied_x"].to_numpy() == pytest.approx(both["occupied_y"].to_numpy(), abs=0.01)
    assert (both["occupied_x"] <= both["capacity" if "capacity" in both else "capacity_x"]).all()
    example["main"](copy)
    assert "Thüringen" in Path("rki-report.html").read_text(encoding="utf-8")
