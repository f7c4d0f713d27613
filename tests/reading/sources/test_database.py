"""Queries on SQLite, and on a PostgreSQL that the test starts on loopback. No password may be shown or kept."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy

import bayesbed
from bayesbed import InputError
from bayesbed.reading.read import source_name

PASSWORD = "SECRET-phrase"
DAYS = pd.date_range("2024-01-01", periods=60, unit="s")
BEDS = pd.DataFrame({"date": DAYS, "site": "Süd", "occupied": np.random.default_rng(0).poisson(30, 60) + 0.5})
QUERY = "select date, site, cast(occupied as numeric) as occupied from beds where site like 'S%'"


@pytest.fixture(scope="module")
def postgresql():
    pytest.importorskip("psycopg")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        pytest.skip("needs PostgreSQL")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        call("initdb", "-U", "analyst", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "-E", "UTF8")
        call("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        yield f"postgresql+psycopg://analyst:{PASSWORD}@127.0.0.1:{port}/postgres"
        call("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    address = f"sqlite:///{tmp_path}/beds.db" if request.param == "sqlite" else request.getfixturevalue("postgresql")
    fill(address, BEDS[:50])
    return address


def fill(url, table):
    table.to_sql("beds", sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool), index=False, if_exists="replace")


def test_a_query_is_read_and_changes_nothing(url):
    with pytest.raises(InputError):
        bayesbed.read(url, query="delete from beds returning site")
    pd.testing.assert_frame_equal(bayesbed.read(url, query=QUERY), BEDS[:50])


def test_a_run_remembers_the_query_and_not_the_password(url, cli):
    results = [cli("fit", url, "--query", QUERY, "--spec", "instant")]
    fill(url, BEDS)
    results += [cli("forecast", "run", url, "--report", "run/page.html"), cli("history", "run")]
    results += [cli("tidy", url, "--query", QUERY, "--save-config", "run/beds.toml")]
    assert [result[0] for result in results] == [0] * 4
    assert len(bayesbed.load("run").panel) == 60
    assert "SECRET" not in str(results)
    assert not any(b"SECRET" in path.read_bytes() for path in Path("run").rglob("*") if path.is_file())


def test_no_message_holds_a_password(postgresql):
    fill(postgresql, BEDS)
    for address, query, message in [
        (postgresql, None, "needs a query"),
        (postgresql, "select nothing from beds", "does not exist"),
        (postgresql, "select date, occupied as a_x, occupied as b_x from beds", "bayesbed.read"),
        (postgresql.replace("phrase", "wrong"), QUERY, "authentication failed"),
        (postgresql.replace(f":{PASSWORD}", "") + "?password=SECRET-wrong", QUERY, "authentication failed"),
        (postgresql.replace("-phrase", "@SECRET"), QUERY, "%40"),
        (postgresql.replace("psycopg", "nothing"), QUERY, "No driver"),
    ]:
        with pytest.raises(InputError, match=message) as raised:
            bayesbed.read(address, query=query)
        assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    "address",
    ["db://u:SECRET@h/d", "db://u:a@b/SECRET?@h/d", "db://h/d?password=a@SECRET", "db:///?odbc_connect=PWD%3DSECRET"],
)
def test_a_name_holds_no_secret(address):
    assert source_name(address) in ("db://h/d", "db://", "db:///")


def test_a_mistyped_sqlite_file_is_not_made(tmp_path):
    with pytest.raises(InputError, match="no such SQLite file"):
        bayesbed.read(f"sqlite:///{tmp_path}/typo.db", query=QUERY)
    assert not list(tmp_path.iterdir())
