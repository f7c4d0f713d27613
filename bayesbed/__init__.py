"""Hospital bed occupancy forecasts with uncertainty that a planner can trust.

Names are imported on first use, so that the command line starts without JAX, PyMC or pandas.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "average": "averaging.api",
    "backtest": "workflow.backtest",
    "compare": "workflow.compare",
    "describe": "workflow.describe",
    "diagnose": "workflow.diagnose",
    "example": "data.simulate",
    "fit": "workflow.fit",
    "issue": "workflow.weekly",
    "load": "workflow.store",
    "read": "data.read",
    "show_progress": "progress",
    "write_report": "workflow.publish",
    "BayesbedError": "errors",
    "FitError": "errors",
    "Forecast": "forecast",
    "InputError": "errors",
    "Member": "baselines.member",
    "Run": "workflow.run",
    "Spec": "spec",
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
