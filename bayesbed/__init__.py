"""Hospital bed occupancy forecasts with uncertainty that a planner can trust.

`__init__.pyi` lists the public names. They are imported on first use, so that the command line starts without
JAX, PyMC or pandas.
"""

from typing import Any

import lazy_loader

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("bayesbed")
    return _public(name)
