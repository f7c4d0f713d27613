"""Hospital bed occupancy forecasts with uncertainty that a planner can trust.

`__init__.pyi` lists the public names. They are imported on first use, so that the command line starts without
JAX, PyMC or pandas.
"""

import lazy_loader

from bayesbed.core.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
