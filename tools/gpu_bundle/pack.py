"""Writes dist/sluice-gpu.tar.xz, for an x86-64 machine with a GPU but no LLVM and no network.

Unpack it there, and see `sluice-gpu/run --help`.
"""

import argparse
import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NAME = "sluice-gpu"
ARCHIVE = ROOT / f"dist/{NAME}.tar.xz"
COMPRESSED_PIECES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", NAME)
MOST_MEBIBYTES = 50
PACKAGE = "//tools/package"
WRITE_MODEL = "//tools/benchmarks:write_model"
DATE = 1_700_000_000


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET",
                        help="patterns of C++ tests, in place of those that are tagged `gpu`")
    parser.add_argument("--conformance", metavar="DIR", type=lambda path: Path(path).resolve(),
                        help="a suite to pack, called as `DIR/run SLUICE --jobs N -- FLAG...`")
    parser.add_argument("--quick", action="store_true", help="compress less")
    options = parser.parse_args()
    if options.conformance and not os.access(options.conformance / "run", os.X_OK):
        parser.error(f"{options.conformance} has no script `run`")
    if platform.machine() != "x86_64":
        parser.error("the bundle is made on x86-64")
    return options


def find_tests(patterns: list[str]) -> list[str]:
    among = " + ".join(patterns) or r'attr(tags, "[\[ ]gpu[,\]]", //tests/...)'
    query = ["bazel", "query", "--noshow_progress", f'kind("cc_(test|binary)", {among})']
    return sorted(subprocess.check_output(query, text=True).split())


def path_of(label: str) -> str:
    return label.removeprefix("//").replace(":", "/")


def link(label: str, program: Path, bundle: Path) -> dict[str, str]:
    """Against the bundle's library. Copies its data too, and returns its environment."""
    manifest = json.loads(Path(f"bazel-bin/{path_of(label)}.unlinked.json").read_text())
    lib = bundle / "sluice/lib"
    folders = [lib, lib / "sluice/abseil", lib / "sluice/private", bundle / "lib"]
    program.parent.mkdir(parents=True, exist_ok=True)
    search = ":".join("$ORIGIN/" + os.path.relpath(each, program.parent) for each in folders)
    flags = [flag for flag in manifest["link_flags"] if not flag.startswith("-labsl_")]
    for flag in flags:
        carry_library(flag, manifest["linker"][0], bundle / "lib")
    subprocess.run(
        [*manifest["linker"], "-pie", "-o", program, "-Wl,--gc-sections,--strip-debug,--as-needed",
         f"-Wl,--disable-new-dtags,-rpath,{search}", *manifest["objects"], lib / "libsluice.so",
         *sorted(folders[1].iterdir()), *flags, "-lstdc++", "-lm"], check=True)
    for path in manifest["data"]:
        (bundle / "data" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, bundle / "data" / path)
    # What names a file is for the build's own tree, where it finds the simulated device.
    return {name: value for name, value in manifest["env"].items() if not re.search("[$/]", value)}


def carry_library(flag: str, compiler: str, folder: Path) -> None:
    """Copies the shared library that a flag names, unless every machine has it."""
    if not flag.startswith("-l") or flag[2:] in ("c", "m", "dl", "rt", "pthread"):
        return
    path = subprocess.check_output([compiler, f"-print-file-name=lib{flag[2:]}.so"], text=True)
    if path.startswith("/"):
        headers = subprocess.check_output(["objdump", "-p", path.strip()], text=True)
        shutil.copy(path.strip(), folder / re.findall(r"SONAME +(\S+)", headers)[0])


def assemble(bundle: Path, tests: list[str]) -> None:
    for folder in ("sluice", "data", "lib"):
        (bundle / folder).mkdir()
    subprocess.run(["tar", "--extract", "--strip-components=1", "--directory", bundle / "sluice",
                    "--file", "bazel-bin/tools/package/package.tar"], check=True)
    link(WRITE_MODEL, bundle / "benchmarks/write_model", bundle)
    with ThreadPoolExecutor() as pool:
        settings = pool.map(lambda test: link(test, bundle / path_of(test), bundle), tests)
        (bundle / "tests.json").write_text(json.dumps(dict(zip(map(path_of, tests), settings))))
    for script in Path("tools/benchmarks").glob("*.py"):
        shutil.copy(script, bundle / "benchmarks")
    for name in ("machine.py", "parts.py", "jobs.py"):
        shutil.copy(Path("tools/gpu_bundle", name), bundle)
    shutil.copy("tools/gpu_bundle/run.py", bundle / "run")


def tar_entries(members: dict[str, Path]) -> bytes:
    """With no mark of the end, so that more can follow."""
    def impersonal(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        entry.mtime, entry.mode = DATE, 0o755 if entry.mode & 0o100 else 0o644
        return None if "__pycache__" in entry.name else entry

    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, path in members.items():
            archive.add(path, f"{NAME}/{name}", filter=impersonal)
        return stream.getvalue()


def compressed(piece: bytes, quick: bool) -> Path:
    """Streams of xz can be joined, so a piece that has not changed is not compressed again."""
    flags = ["--threads=0", "--x86", f"--lzma2=preset={1 if quick else 6}"]
    digest = hashlib.sha256(piece)
    digest.update(" ".join(flags).encode())
    path = COMPRESSED_PIECES / digest.hexdigest()
    if not path.exists():
        partial = path.with_suffix(".part")
        partial.write_bytes(subprocess.check_output(["xz", *flags], input=piece))
        partial.replace(path)
    return path


def write_archive(bundle: Path, options: argparse.Namespace) -> None:
    own = {path.name: path for path in sorted(bundle.iterdir())}
    groups = [{"sluice": own.pop("sluice")}, own]
    if options.conformance:
        groups.append({"conformance": options.conformance})
    pieces = [*map(tar_entries, groups), bytes(tarfile.RECORDSIZE)]
    COMPRESSED_PIECES.mkdir(parents=True, exist_ok=True)
    streams = [compressed(piece, options.quick) for piece in pieces]
    for stale in set(COMPRESSED_PIECES.iterdir()) - set(streams):
        stale.unlink()
    size = sum(stream.stat().st_size for stream in streams) / 2**20
    if size >= MOST_MEBIBYTES:
        sys.exit(f"dev: the bundle would take {size:.1f} MiB, and must be under {MOST_MEBIBYTES}")
    ARCHIVE.parent.mkdir(exist_ok=True)
    partial = ARCHIVE.with_suffix(".part")
    partial.write_bytes(b"".join(stream.read_bytes() for stream in streams))
    partial.replace(ARCHIVE)
    print(f"dev: the bundle takes {size:.1f} MiB", file=sys.stderr)
    print(ARCHIVE.relative_to(ROOT))


def main() -> None:
    options = parse_options()
    os.chdir(ROOT)
    tests = find_tests(options.targets)
    print(f"dev: the bundle's tests are {', '.join(tests) or 'none'}", file=sys.stderr)
    subprocess.run(["bazel", "build", "--aspects=//tools/package:package.bzl%unlinked",
                    "--output_groups=unlinked", PACKAGE, WRITE_MODEL, *tests], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        assemble(Path(scratch), tests)
        write_archive(Path(scratch), options)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"dev: {error.cmd[0]} failed, so no bundle was written")
