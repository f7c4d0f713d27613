"""The saved run, and what may go wrong around it."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed import InputError
from bayesbed.reading.description import Description
from bayesbed.runs import fit as fitting
from bayesbed.runs.choices import Choices
from bayesbed.runs.prepare import prepare
from bayesbed.runs.resume import resumable
from bayesbed.runs.store import saving as store

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1" / "stay-list" / "run"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_reloaded_run_is_whole(run, saved):
    loaded = bayesbed.load(saved)
    np.testing.assert_array_equal(loaded.forecast().samples, run.forecast().samples)
    assert (loaded.spec, loaded.reading, loaded.spans) == (run.spec, run.reading, run.spans)
    for name, table in run.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table, check_dtype=False)
    manifest = json.loads((saved / "run.json").read_text())
    assert manifest["format"] == 3 and manifest["simulated"] and "jax" in manifest["versions"]


@pytest.mark.parametrize("name", ["run.json", "arrays.npz", "tables/scores.csv", "journal.npz"])
def test_a_damaged_run_is_refused_by_name(saved, name):
    bayesbed.issue(saved)
    file = saved / name
    file.unlink() if name.endswith("csv") else file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"damaged: {name}"):
        bayesbed.load(saved)


@pytest.mark.parametrize(("old", "new"), [('"horizon": 4', '"horizon": 9'), ("North ICU", "Nord"), ('"states"', '"x"')])
def test_an_edited_manifest_is_refused(saved, old, new):
    text = (saved / "run.json").read_text(encoding="utf-8")
    (saved / "run.json").write_text(json.dumps(json.loads(text), indent=4), encoding="utf-8-sig", newline="\r\n")
    bayesbed.load(saved)
    (saved / "run.json").write_text(text.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=r"run\.json.*edited"):
        bayesbed.load(saved)


def test_another_runs_journal_is_refused(run, saved, early, small, tmp_path):
    run.with_ledger(prepare(early, Description(), Choices(spec=small)).ledger).save(tmp_path / "other")
    for journal in (tmp_path / "other" / "journal.npz", FORMAT_1 / "journal.npz"):
        shutil.copy(journal, saved)
        with pytest.raises(InputError, match=r"journal\.npz.*another run"):
            bayesbed.load(saved)


def test_a_newer_format_is_refused(saved):
    (saved / "run.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        bayesbed.load(saved)


def test_loading_executes_nothing(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    np.savez(saved / "journal.npz", journal=np.array([Trap()], object))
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


@pytest.mark.parametrize("change", ["replaced", "upgraded"])
def test_a_kill_at_any_step_of_saving_leaves_a_whole_run(run, saved, wards, tmp_path, monkeypatch, change):
    """What is on disk just before each rename or deletion is what a kill there would leave."""
    snapshots = []

    def watched(original):
        def step(*arguments, **options):
            snapshots.append(shutil.copytree(saved, tmp_path / f"killed-{len(snapshots)}"))
            return original(*arguments, **options)

        return step

    def whole(folder):
        found = store.read(folder)
        return len(found.ledger.entries), len(found.ledger.issued), found.spec.seed, len(found.tables["weights"])

    if change == "upgraded":
        shutil.rmtree(saved)
        shutil.copytree(FORMAT_1, saved)
    else:
        bayesbed.issue(saved)
    (saved / "tables" / "mine.csv").write_text("keep")
    tables = {"weights": run.tables["weights"].head(1)}
    other = replace(run, contents=replace(run.contents, spec=run.spec.changed({"seed": 7}), tables=tables))
    before = whole(saved)
    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "rmdir", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        bayesbed.rename(saved, "Elm (simulated)", "Oak") if change == "upgraded" else other.updated(wards).save(
            saved, True
        )
    after = whole(saved)
    assert before != after and any((snapshot / ".next" / "run.json").exists() for snapshot in snapshots)
    for snapshot in snapshots:
        found = whole(snapshot)
        with store.changing(snapshot):
            assert whole(snapshot) == found in (before, after)
        assert [path.name for path in snapshot.glob(".*")] == [".lock"]
        assert (snapshot / "tables" / "mine.csv").read_text() == "keep"


def test_a_killed_fit_resumes_and_refuses_other_settings(early, small_file, run, cli, tmp_path):
    early.to_csv("beds.csv", index=False)
    pool = f"pool.members={json.dumps(run.spec.pool.members)}"
    arguments = ["fit", "beds.csv", "--spec", str(small_file), "--set", pool]
    die = "c.Checkpoint.put = lambda *a, put=c.Checkpoint.put: (put(*a), os.kill(os.getpid(), signal.SIGKILL))"
    script = f"import os, signal, bayesbed.members.neural.search.checkpoint as c; {die}; import bayesbed.__main__"
    assert subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True).returncode == -signal.SIGKILL
    assert not (tmp_path / "run").exists()
    code, _, errors = cli(*arguments, "--seed", 5)
    assert code == 2 and "--restart" in errors
    code, _, errors = cli(*arguments)
    assert code == 0 and "Resuming: 2 of 4" in errors
    np.testing.assert_array_equal(bayesbed.load("run").forecast().weights, run.forecast().weights)
    assert not (tmp_path / "run.partial").exists()


def test_two_fits_cannot_share_a_destination(early, small, tmp_path):
    with resumable(tmp_path / "run", prepare(early, Description(), Choices(spec=small)).task, False) as checkpoint:
        assert checkpoint.is_dir()
        with pytest.raises(InputError, match="Another bayesbed"):
            fitting.fit(early, spec=small, out=tmp_path / "run")


def test_two_updates_at_once_are_both_kept(saved, wards):
    parts = [rows for _, rows in wards[wards["date"] > "2023-11-30"].groupby("site")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda rows: bayesbed.issue(saved, rows), parts))
    assert np.isfinite(bayesbed.load(saved).panel.values[:, -1]).all()
