"""Describes the machine that runs the bundle. Sluice finds its libraries there by itself."""

import importlib.metadata
import os
import platform
import shutil
import subprocess
from pathlib import Path

CORES = len(os.sched_getaffinity(0))


def output_of(*command: str | Path) -> str:
    try:
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              timeout=20).stdout.strip()
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)


def tool(name: str) -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    return shutil.which(name) or shutil.which(name, path=toolkit / "bin")


def version_of(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def describe() -> dict[str, str | None]:
    """What is missing has no value."""
    return {
        "gpu": shutil.which("nvidia-smi") and output_of(
            "nvidia-smi", "--query-gpu=name,driver_version,compute_cap,memory.total",
            "--format=csv,noheader"),
        "host": f"{CORES} cores, {platform.platform()}, Python {platform.python_version()}",
        "compute-sanitizer": tool("compute-sanitizer"),
        **{package: version_of(package) for package in ("numpy", "torch", "jax")},
    }
