"""What pip calls to build the package from a checkout (PEP 517). `./dev wheel` does the work."""

import subprocess
import sys
from pathlib import Path


class UnsupportedOperation(Exception):
    pass


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    # Not this environment's own link to the interpreter, which may be gone by the next build.
    python = Path(sys.executable).resolve()
    command = ["./dev", "wheel", "--python", str(python), "--out", wheel_directory, "--tidy"]
    written = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Path(written.splitlines()[-1]).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("Sluice's source is its git repository; build a wheel from that")
