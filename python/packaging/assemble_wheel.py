"""usage: assemble_wheel.py MANIFEST.json FOLDER

Writes the wheel into the folder. wheel.bzl writes the manifest.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path
from typing import Any

# Any fixed date makes the wheel reproducible.
DATE = "1700000000"
# Where the module finds the library and Abseil.
RUN_PATH = "$ORIGIN/lib:$ORIGIN/lib/sluice/abseil"

# Loads the module alone, as the package around it needs NumPy, which the interpreter may lack.
WRITE_STUB = """
import runpy, sys, types
stubgen, package = sys.argv[1:]
sys.modules["sluice"] = types.ModuleType("sluice")
sys.modules["sluice"].__path__ = [package]
sys.argv[1:] = ["-q", "--include-private", "-m", "sluice._native", "-o", package + "/_native.pyi"]
runpy.run_path(stubgen, run_name="__main__")
"""


def unpack_tree(tree: str, package: Path, licenses: Path) -> None:
    """Takes the program, the libraries and their licences. A wheel cannot hold links."""
    with tarfile.open(tree) as archive:
        for member in archive:
            path = Path(*Path(member.name).parts[1:])
            if path.is_relative_to("share/doc/sluice/third-party"):
                target = licenses / path.relative_to("share/doc/sluice")
            elif path.parts[0] == "bin" or (path.parts[0] == "lib" and ".so" in path.suffixes):
                target = package / path
            else:
                continue
            if member.isfile() and (contents := archive.extractfile(member)):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(contents.read())
                target.chmod(member.mode)


def link_module(manifest: dict[str, Any], package: Path, suffix: str, scratch: Path) -> None:
    exports = scratch / "exports"
    exports.write_text("{ global: PyInit_*; local: *; };")
    libraries = sorted([*package.glob("lib/libsluice.so*"), *package.glob("lib/sluice/abseil/*")])
    subprocess.run([
        *manifest["linker"], "-shared", "-o", package / f"_native{suffix}", *manifest["objects"],
        f"-Wl,--version-script={exports},--gc-sections,--strip-all,-z,relro,-z,now",
        f"-Wl,--enable-new-dtags,-rpath,{RUN_PATH}", "-Wl,--as-needed", *libraries, "-lstdc++",
        "-lm"], check=True)


def write_metadata(manifest: dict[str, Any], folder: Path, tag: str) -> None:
    project = tomllib.loads(Path(manifest["project"]).read_text())["project"]
    files = {
        "METADATA": [
            "Metadata-Version: 2.1", f"Name: {project['name']}", f"Version: {manifest['version']}",
            f"Summary: {project['description']}", f"License: {project['license']['text']}",
            f"Requires-Python: {project['requires-python']}",
            *(f"Requires-Dist: {name}" for name in project["dependencies"])],
        "WHEEL": ["Wheel-Version: 1.0", "Generator: sluice", "Root-Is-Purelib: false",
                  f"Tag: {tag}"],
        "entry_points.txt": [
            "[console_scripts]", *(f"{name} = {to}" for name, to in project["scripts"].items())],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    shutil.copyfile(manifest["license"], folder / "licenses/LICENSE")
    shutil.copyfile(manifest["nanobind_license"], folder / "licenses/third-party/nanobind")


def assemble(manifest: dict[str, Any], scratch: Path, out: str) -> None:
    root = scratch / "root"
    package, information = root / "sluice", root / f"sluice-{manifest['version']}.dist-info"
    python = [manifest["python"], "-I", "-B", "-c"]
    suffix, version = subprocess.check_output([*python, (
        "import sysconfig; print(*sysconfig.get_config_vars('EXT_SUFFIX', 'py_version_nodot'))"
    )], text=True).split()

    unpack_tree(manifest["tree"], package, information / "licenses")
    for source in map(Path, manifest["sources"]):
        shutil.copyfile(source, package / source.name)
    (package / "_version.py").write_text(f'__version__ = "{manifest["version"]}"\n')
    link_module(manifest, package, suffix, scratch)
    subprocess.run([*python, WRITE_STUB, manifest["stubgen"], package], check=True)
    write_metadata(manifest, information, f"cp{version}-cp{version}-linux_{platform.machine()}")
    subprocess.run([sys.executable, "-B", "-m", "wheel", "pack", "--dest-dir", out, root],
                   check=True, stdout=subprocess.DEVNULL,
                   env={**os.environ, "SOURCE_DATE_EPOCH": DATE})


def main() -> None:
    Path(sys.argv[2]).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        assemble(json.loads(Path(sys.argv[1]).read_text()), Path(scratch), sys.argv[2])


if __name__ == "__main__":
    main()
