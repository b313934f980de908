"""Finds NVIDIA's libraries on the machine that runs the bundle, and describes that machine."""

import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
DRIVER = "libcuda.so.1"
# cuDNN compiles some of its kernels with NVRTC.
LIBRARIES = (DRIVER, "libcublasLt.so.13", "libcublas.so.13", "libcudnn.so.9", "libnccl.so.2",
             "libnvrtc.so.13")
LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"


def output_of(*command: str | Path) -> str:
    try:
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              timeout=20).stdout.strip()
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)


def toolkit() -> Path:
    return Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")


def tool(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=toolkit() / "bin")


def library_path() -> list[str]:
    return [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]


def loader_finds(name: str) -> str | None:
    for folder in library_path():
        if Path(folder, name).exists():
            return str(Path(folder, name))
    cached = re.search(rf"\s{re.escape(name)} \(.*x86-64.*\) => (.*)",
                       output_of("/sbin/ldconfig", "-p"))
    return cached[1] if cached else None


def complete_environment() -> None:
    """Points to what lies only in Python's `nvidia` wheels, or in a toolkit in another place."""
    nvcc = shutil.which("nvcc")
    if not (toolkit() / LIBDEVICE).exists() and nvcc:
        os.environ["CUDA_HOME"] = str(Path(nvcc).resolve().parents[1])
    spare = [Path(site, "nvidia", wheel, "lib")
             for site in sys.path for wheel in ("cu13", "cudnn", "nccl")]
    spare += [toolkit() / "lib64", Path("/usr/local/nvidia/lib64")]
    for name in LIBRARIES:
        folders = [] if loader_finds(name) else [each for each in spare if (each / name).exists()]
        if folders:
            os.environ["LD_LIBRARY_PATH"] = ":".join([*library_path(), str(folders[0])])


def version_of(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def describe() -> dict[str, str | None]:
    """What is missing has no value."""
    libdevice = toolkit() / LIBDEVICE
    return {
        "gpu": shutil.which("nvidia-smi") and output_of(
            "nvidia-smi", "--query-gpu=name,driver_version,compute_cap,memory.total",
            "--format=csv,noheader"),
        "host": f"{CORES} cores, {platform.platform()}, Python {platform.python_version()}",
        **{name: loader_finds(name) for name in LIBRARIES},
        "libdevice": str(libdevice) if libdevice.exists() else None,
        "compute-sanitizer": tool("compute-sanitizer"),
        **{package: version_of(package) for package in ("numpy", "torch", "jax")},
    }
