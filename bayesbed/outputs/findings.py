"""What every check returns: tables, figures and a verdict in plain words."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesbed.core import progress
from bayesbed.core.files import check_folder, check_outputs, replacing, write_table, write_text
from bayesbed.core.keywords import Name
from bayesbed.core.notices import Notice
from bayesbed.core.overwriting import is_result

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Findings:
    """`figures` are functions that draw a matplotlib figure. `titles` names the tables worth printing."""

    tables: dict[str, pd.DataFrame]
    titles: dict[str, str]
    figures: dict[str, Callable[[], Any]]
    verdict: list[str]
    simulated: bool
    trees: "dict[str, xr.DataTree]" = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()

    def save(self, folder: Name) -> None:
        """Tables as CSV, figures as PNG, DataTrees as netCDF, verdict.txt, and all of it on the page index.html."""
        import jinja2
        import matplotlib.pyplot as plt

        folder = Path(folder)
        page = folder / "index.html"
        ours = page.is_file() and is_result(page)  # then so are the other files that we would write
        if not ours:
            names = [f"{name}.csv" for name in self.tables] + [f"{name}.png" for name in self.figures]
            names += [f"{name}.nc" for name in self.trees]
            check_outputs(page, folder / "verdict.txt", *(folder / name for name in names))
        templates = jinja2.Environment(loader=jinja2.PackageLoader("bayesbed.outputs"), autoescape=True)
        template = templates.get_template("findings.html")
        write_text(page, template.render(findings=self, images={}))  # marks the folder as ours, if we are interrupted
        for name, table in self.tables.items():
            write_table(folder / f"{name}.csv", table, even_data=ours)
        for name, tree in self.trees.items():
            with replacing(folder / f"{name}.nc", even_data=ours) as draft:
                draft.write_bytes(tree.to_netcdf(engine="h5netcdf"))
        verdict = ["The data is simulated.", *self.verdict] if self.simulated else self.verdict
        write_text(folder / "verdict.txt", "\n".join(verdict) + "\n", even_data=ours)
        images = {}
        # Without parse_math, a name with two dollar signs would be typeset, or fail to be.
        with progress.step("Drawing figures", len(self.figures)) as advance, plt.rc_context({"text.parse_math": False}):
            for name, draw in self.figures.items():
                figure = draw()
                if self.simulated:
                    figure.text(1, 0, "Simulated data", ha="right", va="top", color="grey")
                with replacing(folder / f"{name}.png", even_data=ours) as draft:
                    figure.savefig(draft, dpi=110, bbox_inches="tight")
                    images[name] = base64.b64encode(draft.read_bytes()).decode()
                plt.close(figure)
                advance(1)
        write_text(page, template.render(findings=self, images=images))


def saved_in(folder: Name | None, check: Callable[[], Findings]) -> Findings:
    """Make a check, and save what it finds if there is a folder. A wrong folder is refused first."""
    if folder is None:
        return check()
    check_folder(Path(folder))
    findings = check()
    findings.save(folder)
    return findings
