"""The GPU check's promises, tried with stand-ins for its stages."""

import json
import socket
import subprocess
import sys
import time
from importlib.metadata import version

import pytest

from benchmarks.gpu_check import ROOT, Check, Stage
from benchmarks.gpu_wheels import host_packages, missing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the check is for Linux hosts")

# The stage's child holds a connection open for as long as it lives.
CHILD = "import socket, time; held = socket.create_connection(('127.0.0.1', {port})); time.sleep(100)"
STAGE = "import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
CHECK = """
import pathlib, sys, time
from benchmarks.gpu_check import Check, Stage
out = pathlib.Path(sys.argv[1])
check = Check(out, out, time.monotonic() + 100, True)
check.run("first", Stage(["-c", "print('all well')"], "cpu", 100))
check.run("second", Stage(["-c", sys.argv[2]], "cpu", 100))
"""


def statuses(folder):
    stages = json.loads((folder / "summary.json").read_text())["stages"]
    return {name: result["status"] for name, result in stages.items()}


def test_a_killed_check_leaves_its_results_and_no_process(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        stage = STAGE.format(child=CHILD.format(port=server.getsockname()[1]))
        with subprocess.Popen([sys.executable, "-c", CHECK, tmp_path, stage], cwd=ROOT) as check:
            connection, _ = server.accept()
            check.kill()
        with connection:
            connection.settimeout(60)
            assert connection.recv(1) == b""
    assert statuses(tmp_path) == {"first": "passed", "second": "interrupted"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.txt", "summary.json"]
    assert "all well" in (tmp_path / "log.txt").read_text()


def test_a_stage_that_hangs_or_crashes_leaves_time_for_the_next(tmp_path):
    check = Check(tmp_path, tmp_path, time.monotonic() + 100, rehearsal=True)
    check.run("hangs", Stage(["-c", "import time; time.sleep(100)"], "cpu", 0.1))
    check.run("crashes", Stage(["-c", "raise MemoryError"], "cpu", 100))
    check.run("passes", Stage(["-c", ""], "cpu", 100))
    check.deadline = time.monotonic()
    check.run("too late", Stage(["-c", ""], "cpu", 100))
    assert statuses(tmp_path) == {"hangs": "out of time", "crashes": "failed", "passes": "passed"}


def test_only_what_the_host_lacks_is_packed():
    host = host_packages("# a comment\nNumPy==1.0\nsix\ntzdata\npandas==3.0.0\n")
    wanted = missing(["numpy>=2", "pandas>=3", "holidays"], host)
    assert wanted == {name: version(name) for name in ("holidays", "numpy", "python-dateutil")}
