"""What a run has learnt since its fit: the latest data, and the forecasts that it issued."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesbed.core.files import read_arrays, write_arrays
from bayesbed.core.forecast import LEVELS, Forecast, level
from bayesbed.core.panel import Panel
from bayesbed.pipeline.run import Run
from bayesbed.reading.options import ReadOptions
from bayesbed.scoring.metrics import covered, wis
from bayesbed.scoring.reference import last_value_quantiles
from bayesbed.storage.schema import PanelEntry, pack_panel, unpack_panel

JOURNAL = "journal.npz"
_SCORES = ["site", "origin", "date", "horizon", "observed", "median", "wis", "covered_80", "covered_95"]


@dataclass(frozen=True, eq=False)
class Journal:
    """`issued` maps an origin's period number to its sites and their quantiles, (site, horizon, level)."""

    panel: Panel
    reading: ReadOptions
    issued: dict[int, tuple[np.ndarray, np.ndarray]]

    @classmethod
    def open(cls, path: Path, fitted: Run) -> Self:
        if not path.exists():
            return cls(fitted.panel, fitted.reading, {})
        arrays = read_arrays(path)
        issued = {int(n): (arrays[f"sites/{n}"], arrays[f"quantiles/{n}"]) for n in arrays["origins"]}
        panel = unpack_panel(PanelEntry.model_validate_json(str(arrays["panel"])), arrays)
        return cls(panel, ReadOptions.model_validate_json(str(arrays["reading"])), issued)

    def write(self, path: Path) -> None:
        entry, packed = pack_panel(self.panel)
        arrays: dict[str, Any] = packed | {
            "panel": np.array(entry.model_dump_json()),
            "reading": np.array(self.reading.model_dump_json()),
            "origins": np.array(list(self.issued)),
        }
        for number, (sites, quantiles) in self.issued.items():
            arrays |= {f"sites/{number}": sites, f"quantiles/{number}": quantiles}
        write_arrays(path, arrays)

    def with_forecast(self, run: Run, forecast: Forecast) -> Self:
        """A second forecast from the same origin replaces the first, and any from later origins."""
        origin = run.panel.start + len(run.panel) - 1
        earlier = {number: entry for number, entry in self.issued.items() if number < origin}
        entry = (np.array(forecast.sites, str), forecast.quantiles)
        return type(self)(run.panel, run.reading, earlier | {origin: entry})

    def scores(self) -> pd.DataFrame:
        """Every issued forecast whose truth has arrived, beside a last-value forecast from the same origin."""
        panel, tables = self.panel, []
        for number, (sites, quantiles) in self.issued.items():
            origin, values = number - panel.start, panel.values[panel.rows(list(sites))]
            truth = values[:, origin + 1 : origin + 1 + quantiles.shape[1]]
            if not truth.size:
                continue
            row, step = np.nonzero(np.isfinite(truth))
            y, ours = truth[row, step], quantiles[row, step]
            naive = last_value_quantiles(values[:, : origin + 1], truth.shape[1], LEVELS)[row, step]
            keys = (sites[row], panel.dates(np.full(len(y), origin)), panel.dates(origin + 1 + step), step + 1)
            inside = (covered(y, level(ours, tail), level(ours, 1 - tail)) for tail in (0.1, 0.025))
            table = pd.DataFrame(
                dict(zip(_SCORES, (*keys, y, level(ours, 0.5), wis(y, ours, LEVELS).total, *inside), strict=True))
            )
            tables.append(table.assign(last_value=level(naive, 0.5), last_value_wis=wis(y, naive, LEVELS).total))
        return (
            pd.concat(tables, ignore_index=True)
            if tables
            else pd.DataFrame(columns=[*_SCORES, "last_value", "last_value_wis"])
        )
