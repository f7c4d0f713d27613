"""The settings that NUTS runs under."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def sampler_environment() -> Iterator[None]:
    """Float64 on the CPU, where this small problem is fastest, without PyMC's changes to the process.

    Importing PyMC's JAX module switches the whole process to float64 and asks XLA for 100 host devices.
    BLAS gets one thread, because waking others costs thirty times as much as the small matrices do.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of a GPU that is not used
    import jax

    allowed = jax.config.jax_platforms or "cpu"  # JAX_PLATFORMS may rule the CPU out
    device = jax.devices("cpu" if "cpu" in allowed.split(",") else None)[0]
    double = jax.config.jax_enable_x64
    flags = os.environ.get("XLA_FLAGS", "")
    import pymc.sampling.jax  # noqa: F401

    os.environ["XLA_FLAGS"] = flags
    jax.config.update("jax_enable_x64", double)
    with jax.enable_x64(True), jax.default_device(device), threadpool_limits(1):
        yield
