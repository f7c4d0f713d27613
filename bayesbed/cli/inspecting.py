"""The commands that look at data: describe, tidy."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bayesbed.cli import show
from bayesbed.cli.options import READING, given, takes
from bayesbed.core.errors import InputError

Data = Annotated[str, Argument(metavar="DATA", help="A file, a folder, a pattern in quotes, or a database's URL.")]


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
    out: Annotated[Path | None, Option(metavar="FILE", help="Write date,site,occupied[,capacity].")] = None,
    save_config: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Write all that was understood, for --config to read.")
    ] = None,
    flows: Annotated[bool, Option("--flows", help="Add a stay list's admissions and discharges.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an output even if it holds other data.")] = False,
    **options: Any,
) -> None:
    """Show a file as it was understood."""
    from bayesbed.core.files import write_table
    from bayesbed.reading import config
    from bayesbed.reading.description import Description
    from bayesbed.reading.read import read_to_show, shown_table
    from bayesbed.reading.sources.several import named_sources

    if overwrite and not (out or save_config):
        raise InputError("--overwrite needs --out or --save-config.")
    chosen = Description().given(**given(options))
    reading = read_to_show(data, chosen)
    table = shown_table(reading, flows)
    show.notices(reading.notices)
    if out and out.resolve() in [file.resolve() for file in named_sources(data).values() if isinstance(file, Path)]:
        raise InputError(f"{out} is the input, and writing there would destroy it. Choose another name.")
    sites = table.groupby("site").agg(
        values=("occupied", "count"),
        first=("date", "min"),
        last=("date", "max"),
        lowest=("occupied", "min"),
        mean=("occupied", "mean"),
        highest=("occupied", "max"),
        **({"capacity": ("capacity", "last")} if "capacity" in table else {}),
    )
    if "-" not in (str(out), str(save_config)):
        show.table(
            f"{table['occupied'].count():,} values at {len(sites):,} sites, in {reading.unit}", sites.reset_index()
        )
    if save_config:
        config.save(save_config, reading, chosen, overwrite)
    if out:
        write_table(out, table, even_data=overwrite)
    for path in (out, save_config):
        if path and str(path) != "-":
            show.line(f"Wrote {path}.")
