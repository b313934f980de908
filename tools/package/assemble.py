"""usage: assemble.py MANIFEST.json OUT.tar

Writes the installed tree, under sluice-VERSION-ARCH/. package.bzl writes the manifest.
"""

import io
import json
import os
import platform
import re
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import elf
import notices
from linking import ABSEIL_FOLDER, PRIVATE_FOLDER, Linker

ABSEIL_HEADERS = Path("/usr/include/absl")
ABSEIL_PARTS_NOT_LINKED = {"flags", "random"}
BAZEL_REPOSITORY = "share/sluice/bazel"
QUOTED_INCLUDE = re.compile(r'^#include "(?!absl/)(.*)"', re.MULTILINE)
# Any fixed date makes the archive reproducible; tar warns of the epoch itself.
DATE = 1_700_000_000


class Tree:
    def __init__(self, archive: tarfile.TarFile, root: str) -> None:
        self.archive = archive
        self.root = root

    def _entry(self, path: str) -> tarfile.TarInfo:
        entry = tarfile.TarInfo(f"{self.root}/{path}")
        entry.mtime = DATE
        return entry

    def add(self, path: str, contents: bytes, mode: int = 0o644) -> None:
        entry = self._entry(path)
        entry.size, entry.mode = len(contents), mode
        self.archive.addfile(entry, io.BytesIO(contents))

    def link(self, path: str, target: str) -> None:
        entry = self._entry(path)
        entry.type, entry.linkname = tarfile.SYMTYPE, os.path.relpath(target, Path(path).parent)
        self.archive.addfile(entry)


def add_headers(tree: Tree, public_header: str) -> None:
    """All go under sluice/ and name each other so, as a user may have a "core/shape.h" too."""
    pending = [public_header]
    seen = set(pending)
    while pending:
        path = pending.pop()
        text = Path(path).read_text()
        included = sorted(set(QUOTED_INCLUDE.findall(text)) - seen)
        seen.update(included)
        pending += included
        tree.add("include/sluice/" + ("sluice.h" if path == public_header else path),
                 QUOTED_INCLUDE.sub(r"#include <sluice/\1>", text).encode())
    for header in sorted(ABSEIL_HEADERS.rglob("*.*")):
        name = header.relative_to(ABSEIL_HEADERS)
        if name.parts[0] not in ABSEIL_PARTS_NOT_LINKED:
            tree.add(f"include/sluice/abseil/absl/{name}", header.read_bytes())


def add_binaries(tree: Tree, manifest: dict[str, Any], soname: str, scratch: Path) -> list[str]:
    """With the notices of what is in them. Returns the names of Abseil's libraries."""
    linker = Linker(manifest["linker"], manifest["link_flags"], scratch)
    library = linker.link_library(soname, [Path(path) for path in manifest["library_objects"]])
    cli = linker.link_cli([Path(path) for path in manifest["cli_objects"]], library)
    shipped = linker.shipped_with(library, cli)

    tree.add("bin/sluice", elf.with_protobuf_renamed(cli), 0o755)
    tree.add(f"lib/{soname}", elf.with_protobuf_renamed(library))
    tree.link("lib/libsluice.so", f"lib/{soname}")
    tree.link(f"{BAZEL_REPOSITORY}/lib/{soname}", f"lib/{soname}")
    abseil = sorted(name for name in shipped if name.startswith("libabsl_"))
    needed_directly = elf.needed_by(library)
    for name, file in sorted(shipped.items()):
        private = elf.private_file_name(name)
        path = f"lib/{ABSEIL_FOLDER if name in abseil else PRIVATE_FOLDER}/{private}"
        tree.add(path, file.read_bytes() if private == name else elf.with_protobuf_renamed(file))
        if name in needed_directly:
            tree.link(f"{BAZEL_REPOSITORY}/lib/{private}", path)

    taken = [*shipped.values(), *linker.archives_used_by(library)]
    packages = notices.packages_of(taken) | set(manifest["compiled_in"])
    for name, text in sorted(notices.notices_of(packages).items()):
        tree.add(f"share/doc/sluice/third-party/{name}", text)
    return abseil


def assemble(tree: Tree, manifest: dict[str, Any], scratch: Path) -> None:
    series = manifest["version"].rpartition(".")[0]
    abseil = add_binaries(tree, manifest, f"libsluice.so.{series}", scratch)
    add_headers(tree, manifest["public_header"])
    words: dict[str, str] = {
        "VERSION": manifest["version"], "SERIES": series,
        "ABSEIL_LIBS": " ".join(f"-l:{name}" for name in abseil)}
    for path, template in manifest["files"].items():
        text = re.sub(r"@([A-Z_]+)@", lambda match: words[match[1]], Path(template).read_text())
        tree.add(path, text.encode())
    for path in manifest["docs"]:
        tree.add(f"share/doc/sluice/{path}", Path(path).read_bytes())
    tree.link(f"{BAZEL_REPOSITORY}/include/sluice", "include/sluice")
    tree.add(f"{BAZEL_REPOSITORY}/WORKSPACE", b'workspace(name = "sluice")\n')


def main() -> None:
    manifest = json.loads(Path(sys.argv[1]).read_text())
    root = f"sluice-{manifest['version']}-{platform.machine()}"
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sys.argv[2], "w") as archive:
        assemble(Tree(archive, root), manifest, Path(scratch))


if __name__ == "__main__":
    main()
