"""The device that JAX runs on, and how the networks use it."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import jax
import platformdirs

_COMPILER_OPTIONS: dict[str, dict[str, bool | int]] = {
    # LLVM's higher levels take longer to compile and run no faster.
    "cpu": {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512},
    # Autotuning picks kernels by timing them, which is slow and makes results differ from one run to the next.
    "gpu": {
        "xla_gpu_autotune_level": 0,
        "xla_gpu_enable_triton_gemm": False,
        "xla_gpu_exclude_nondeterministic_ops": True,
    },
}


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


def devices() -> list[jax.Device]:
    """Every accelerator of this host, or else its CPU."""
    _configure()
    found = jax.local_devices()
    return found[:1] if found[0].platform == "cpu" else found


def platform() -> str:
    """'cpu', 'gpu' or 'tpu'."""
    return devices()[0].platform


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def compiler_options(kind: str) -> dict[str, bool | int]:
    """XLA's options for the networks on a platform."""
    return _COMPILER_OPTIONS.get(kind, {})


def memory_bytes(device: jax.Device) -> float:
    """The memory that JAX may use on an accelerator. It does not vary with timing, so neither do batch sizes."""
    return (device.memory_stats() or {}).get("bytes_limit", math.inf)
