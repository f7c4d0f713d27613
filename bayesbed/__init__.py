"""Hospital bed occupancy forecasts with uncertainty that a planner can trust.

Names are imported on first use, so that the command line starts without JAX, PyMC or pandas.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "average": "averaging.api",
    "backtest": "pipeline.backtest",
    "compare": "checks.compare",
    "describe": "checks.describe",
    "diagnose": "checks.diagnose",
    "example": "simulation.examples",
    "fit": "pipeline.fit",
    "history": "pipeline.upkeep",
    "issue": "pipeline.routine",
    "load": "pipeline.run",
    "read": "reading.read",
    "refit": "pipeline.fit",
    "rename": "pipeline.upkeep",
    "retire": "pipeline.upkeep",
    "show_progress": "core.progress",
    "undo": "pipeline.upkeep",
    "write_report": "pipeline.publish",
    "BayesbedError": "core.errors",
    "FitError": "core.errors",
    "Forecast": "core.forecast",
    "InputError": "core.errors",
    "Member": "members.series",
    "Run": "pipeline.run",
    "Spec": "core.spec",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("bayesbed")
    if name not in _HOMES:
        raise AttributeError(f"module 'bayesbed' has no attribute {name!r}")
    return getattr(import_module(f"bayesbed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
