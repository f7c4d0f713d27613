"""The commands that look at data: describe, tidy."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bayesbed.cli import show
from bayesbed.cli.options import READING, given, takes
from bayesbed.cli.outputs import protect

Data = Annotated[Path, Argument(metavar="DATA")]


@takes(READING)
def describe(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the tables and plots.")] = Path("describe"),
    **options: Any,
) -> None:
    """Statistics, tests of stationarity and normality, and the PACF."""
    import bayesbed

    found = bayesbed.describe(data, **given(options))
    protect(data, None, *(out / f"{name}.csv" for name in found.tables))
    found.save(out)
    show.findings(found)
    show.line(f"Wrote the tables and plots in {out}.")


@takes(READING)
def tidy(
    data: Data,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Write date,site,occupied[,capacity].")] = None,
    **options: Any,
) -> None:
    """Show a file as it was understood."""
    import bayesbed
    from bayesbed.core.files import write_csv

    protect(data, None, out)
    table = bayesbed.read(data, **given(options))
    sites = table.groupby("site").agg(
        values=("occupied", "count"),
        first=("date", "min"),
        last=("date", "max"),
        lowest=("occupied", "min"),
        mean=("occupied", "mean"),
        highest=("occupied", "max"),
    )
    unit = table["unit"].iloc[0] if "unit" in table else "beds"
    show.table(f"{table['occupied'].count():,} values at {len(sites):,} sites, in {unit}", sites.reset_index())
    if out:
        write_csv(out, table)
        show.line(f"Wrote {out}.")
