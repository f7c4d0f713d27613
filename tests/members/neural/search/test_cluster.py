"""Dask, on clusters that these tests start on 127.0.0.1."""

import os
import re
import signal
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import bayesbed
from bayesbed.members.neural.search.checkpoint import Checkpoint
from bayesbed.members.neural.search.executors import Local, connect
from bayesbed.members.neural.search.tune import Tuner

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

# Dask does not close every socket of a worker that is killed.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@contextmanager
def cluster_of(workers, folder, processes=False):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "local_directory": str(folder)}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    options["worker_dashboard_address"] = "127.0.0.1:0"
    with distributed.LocalCluster(n_workers=workers, threads_per_worker=1, processes=processes, **options) as cluster:
        yield cluster


@pytest.fixture
def impatient():
    waits = {"bayesbed.worker-wait": "0.1s", "distributed.comm.timeouts.connect": "3s"}
    with dask.config.set(waits), bayesbed.show_progress():
        yield


def trials(spec, data, executor, checkpoint=None):
    return Tuner(spec, executor, checkpoint or Checkpoint(None)).search("grid", data, "")[1].drop(columns="seconds")


def test_a_cluster_gives_the_local_result_even_when_a_worker_is_killed(spec, data, tmp_path):
    class KillsItsWorker(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **details):
            if str(key).startswith("run") and finish == "executing" and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    with cluster_of(1, tmp_path, processes=True) as cluster, distributed.Client(cluster) as client:
        client.register_plugin(KillsItsWorker())
        with connect(cluster.scheduler_address) as executor:
            pd.testing.assert_frame_equal(trials(spec, data, executor), trials(spec, data, Local()), check_exact=True)
    assert (tmp_path / "killed").exists()


@pytest.mark.parametrize(("workers", "cause"), [(0, "has no worker"), (1, "has only paused workers")])
def test_with_no_worker_that_can_work_it_says_so_and_gives_up(tmp_path, impatient, capsys, workers, cause):
    always_paused = {"distributed.worker.memory.pause": 1e-6}
    with dask.config.set(always_paused), cluster_of(workers, tmp_path) as cluster:
        for worker in cluster.workers.values():
            cluster.sync(worker.memory_manager.memory_monitor, worker)
        with pytest.raises(bayesbed.FitError, match=f"{cause}.*resume"), connect(cluster.scheduler_address):
            pass
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("lost", ["worker", "scheduler"])
def test_when_the_cluster_goes_finished_jobs_are_kept(spec, data, tmp_path, impatient, capsys, lost):
    spec = spec.changed({"search.repeats": 6})

    class Leaves(Checkpoint):
        def put(self, key, outcomes):
            super().put(key, outcomes)
            for server in cluster.workers.values() if lost == "worker" else [cluster.scheduler]:
                cluster.sync(server.close)

    gives_up = pytest.raises(bayesbed.FitError, match=f"{lost}.*resume")
    with cluster_of(1, tmp_path) as cluster, gives_up, connect(cluster.scheduler_address) as executor:
        trials(spec, data, executor, Leaves(tmp_path))
    assert len(trials(spec, data, Local(), Checkpoint(tmp_path))) == 72
    assert "Resuming: 12 of 72" in capsys.readouterr().err


def test_the_documented_recipe_listens_only_on_this_machine_and_limits_no_memory(tmp_path):
    psutil = pytest.importorskip("psutil")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    page = (Path(__file__).parents[4] / "docs" / "cluster.md").read_text(encoding="utf-8")
    commands = re.findall(r"dask (?:scheduler|worker) .*(?= &)", page.replace("\\\n", "").replace("8786", str(port)))
    servers = [psutil.Popen([sys.executable, "-m", *command.split()], cwd=tmp_path) for command in commands]
    try:
        with distributed.Client(f"tcp://127.0.0.1:{port}", timeout=120) as client:
            client.wait_for_workers(1, timeout=120)
            (worker,) = client.scheduler_info()["workers"].values()
        processes = servers + servers[1].children()
        listening = {own.laddr.ip for each in processes for own in each.net_connections() if own.status == "LISTEN"}
    finally:
        for server in reversed(servers):
            server.terminate()
            server.wait()
    assert listening == {"127.0.0.1"}
    assert not worker["memory_limit"]
