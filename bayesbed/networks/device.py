"""The device that JAX runs on, and how the networks use it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import jax
import platformdirs


@cache
def _configure() -> None:
    # Taking memory as needed lets other programs, and a second bayesbed, share the card.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if jax.config.jax_compilation_cache_dir is not None:
        return
    folder = platformdirs.user_cache_path("bayesbed") / "jax"
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if os.access(nearest, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.config.update("jax_compilation_cache_max_size", 2**31)  # JAX locks the cache only when it has a limit


@contextmanager
def single_precision() -> Iterator[None]:
    """Run networks in float32 whatever else the process has switched on, with programs cached on disk."""
    _configure()
    with jax.enable_x64(False):
        yield


def platform() -> str:
    """'cpu', 'gpu' or 'tpu'."""
    _configure()
    return jax.default_backend()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_bytes() -> int:
    """The accelerator memory that JAX may use. It does not vary with timing, so neither do batch sizes."""
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("bytes_limit", 2**31)
