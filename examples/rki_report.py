"""From real open data to a report: adult intensive care beds in Germany's 16 states.

    python examples/rki_report.py [LOCAL_COPY.csv]

Data: Robert Koch-Institut, DIVI-Intensivregister, CC BY 4.0.
"""

import sys
from pathlib import Path
from urllib.request import urlretrieve

import pandas as pd

import bayesbed

URL = (
    "https://raw.githubusercontent.com/robert-koch-institut/"
    "Intensivkapazitaeten_und_COVID-19-Intensivbettenbelegung_in_Deutschland/"
    "main/Intensivregister_Bundeslaender_Kapazitaeten.csv"
)


def load(path: Path) -> pd.DataFrame:
    """Weekly means of both the occupied beds and the capacity, which is the occupied and the free ones together."""
    rows = pd.read_csv(path).query("behandlungsgruppe == 'Erwachsene'")
    rows = rows[rows["datum"] >= "2020-05-04"]  # until then, hospitals were still joining the register
    columns = {"date": "datum", "site": "bundesland_name", "value": "intensivbetten_belegt"}
    return bayesbed.read(rows, **columns, free="intensivbetten_frei", weekly="mean")


def main(path: Path | None) -> None:
    if path is None:
        path = Path(urlretrieve(URL, "rki-icu.csv")[0])
    with bayesbed.show_progress():
        run = bayesbed.fit(load(path))
    bayesbed.write_report(run, "rki-report.html")
    print("Wrote rki-report.html. Data: Robert Koch-Institut, DIVI-Intensivregister (CC BY 4.0).")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
