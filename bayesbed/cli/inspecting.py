"""The commands that look at data: describe, tidy."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bayesbed.cli import show
from bayesbed.cli.options import READING, given, takes
from bayesbed.core.errors import InputError

Data = Annotated[Path, Argument(metavar="DATA", help="A file, a folder, or a pattern in quotes.")]


@takes(READING)
def describe(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the tables and plots.")] = Path("describe"),
    **options: Any,
) -> None:
    """Statistics, tests of stationarity and normality, and the PACF."""
    import bayesbed

    show.findings(bayesbed.describe(data, out=out, **given(options)))
    show.line(f"Wrote the tables and plots in {out}.")


@takes(READING)
def tidy(
    data: Data,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Write date,site,occupied[,capacity].")] = None,
    flows: Annotated[bool, Option("--flows", help="Add a stay list's admissions and discharges.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --out even if it holds other data.")] = False,
    **options: Any,
) -> None:
    """Show a file as it was understood."""
    import bayesbed
    from bayesbed.core.files import write_csv
    from bayesbed.reading.sources.several import files

    table = bayesbed.read(data, flows=flows, **given(options))
    if out and out.resolve() in [file.resolve() for file in files(data)]:
        raise InputError(f"{out} is the input, and writing there would destroy it. Choose another name.")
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
        write_csv(out, table, even_data=overwrite)
        show.line(f"Wrote {out}.")
