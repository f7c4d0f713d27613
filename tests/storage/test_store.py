"""The saved run, and what may go wrong around it."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed import InputError
from bayesbed.pipeline import fit as fitting
from bayesbed.pipeline.prepare import prepare
from bayesbed.pipeline.resume import resumable

FIXTURES = Path(__file__).parents[1] / "fixtures"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_reloaded_run_is_whole(run, saved):
    loaded = bayesbed.load(saved)
    np.testing.assert_array_equal(loaded.forecast().samples, run.forecast().samples)
    assert (loaded.spec, loaded.reading, loaded.spans) == (run.spec, run.reading, run.spans)
    for name, table in run.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table, check_dtype=False)
    manifest = json.loads((saved / "run.json").read_text())
    assert manifest["format"] == 2 and manifest["simulated"] and "jax" in manifest["versions"]


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*/sampled")), ids=lambda path: path.name)
def test_a_run_of_every_released_format_opens(folder):
    issue = bayesbed.issue(folder / "run", keep=False)
    np.testing.assert_allclose(
        issue.forecast.to_frame()["value"], pd.read_csv(folder / "forecast.csv")["value"], rtol=0.06
    )
    assert len(issue.track_record) and len(issue.run.tables["trials"])
    assert issue.run.posterior["posterior"].sizes["chain"] == 4


def test_nothing_is_replaced_unasked(run, saved, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("keep")
    (saved / "report.html").write_text("keep")
    with pytest.raises(InputError, match="--overwrite"):
        run.save(saved)
    with pytest.raises(InputError, match="not a bayesbed run"):
        run.save(tmp_path / "mine", overwrite=True)
    run.save(saved, overwrite=True)
    assert (saved / "report.html").read_text() == (tmp_path / "mine" / "notes.txt").read_text() == "keep"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "run"]


@pytest.mark.parametrize("name", ["run.json", "arrays.npz", "tables/scores.csv", "journal.npz"])
def test_a_damaged_run_is_refused_by_name(saved, name):
    bayesbed.issue(saved)
    file = saved / name
    file.unlink() if name.endswith("csv") else file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"damaged: {name}"):
        bayesbed.load(saved)


def test_a_newer_format_is_refused(saved):
    (saved / "run.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        bayesbed.load(saved)


def test_loading_executes_nothing(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    np.savez(saved / "journal.npz", origins=np.array([Trap()], object))
    with pytest.raises(InputError, match="damaged"):
        bayesbed.load(saved)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_refuses_leaves_the_run_as_it_was(run, saved, wards, monkeypatch, code):
    def refuse(descriptor):
        raise OSError(code, "")

    before = contents(saved.parent)
    monkeypatch.setattr(os, "fsync", refuse)
    for attempt in (lambda: run.save(saved, overwrite=True), lambda: bayesbed.issue(saved, wards)):
        with pytest.raises(InputError, match=os.strerror(code)):
            attempt()
    assert contents(saved.parent) == before


def test_a_kill_at_any_step_of_saving_leaves_a_whole_run(run, saved, tmp_path, monkeypatch):
    """What is on disk just before each rename or deletion is what a kill there would leave."""
    snapshots = []

    def watched(original):
        def step(*arguments, **options):
            snapshots.append(shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-{len(snapshots)}")))
            return original(*arguments, **options)

        return step

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        run.save(saved, overwrite=True)
        bayesbed.issue(saved)
    assert any(not (snapshot / "run").exists() for snapshot in snapshots)
    weights = run.forecaster.combiner_state.arrays["weights"]
    for snapshot in snapshots:
        np.testing.assert_array_equal(
            bayesbed.load(snapshot / "run").forecaster.combiner_state.arrays["weights"], weights
        )


def test_a_killed_fit_resumes_and_refuses_other_settings(early, small_file, run, cli, tmp_path):
    early.to_csv("beds.csv", index=False)
    arguments = ["fit", "beds.csv", "--spec", str(small_file)]
    die = "c.Checkpoint.put = lambda *a, put=c.Checkpoint.put: (put(*a), os.kill(os.getpid(), signal.SIGKILL))"
    script = f"import os, signal, bayesbed.cli, bayesbed.search.checkpoint as c; {die}; bayesbed.cli.main()"
    assert subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True).returncode == -signal.SIGKILL
    assert not (tmp_path / "run").exists()
    code, _, errors = cli(*arguments, "--seed", 5)
    assert code == 2 and "--restart" in errors
    code, _, errors = cli(*arguments)
    assert code == 0 and "Resuming: 2 of 4" in errors
    np.testing.assert_array_equal(bayesbed.load("run").forecast().weights, run.forecast().weights)
    assert not (tmp_path / "run.partial").exists()


def test_two_fits_cannot_share_a_destination(early, small, tmp_path):
    with resumable(tmp_path / "run", prepare(early, small, None, (), {}), False) as checkpoint:
        assert checkpoint.is_dir()
        with pytest.raises(InputError, match="Another bayesbed"):
            fitting.fit(early, spec=small, out=tmp_path / "run")


def test_two_updates_at_once_are_both_kept(saved, wards):
    parts = [rows for _, rows in wards[wards["date"] > "2023-11-30"].groupby("site")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda rows: bayesbed.issue(saved, rows), parts))
    assert np.isfinite(bayesbed.load(saved).panel.values[:, -1]).all()
