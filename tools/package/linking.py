"""Links the installed library and command line, from the flags that the ordinary build links with.

Whatever can be is linked statically, and hidden. The rest is shipped beside the library.
"""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import elf

# Every Linux system has its own.
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.")

# Where the libraries that are shipped go, within lib/.
ABSEIL_FOLDER = "sluice/abseil"
PRIVATE_FOLDER = "sluice/private"

# Functions, data, type information and statics of namespace `sluice`, and the C interface.
EXPORTS = "{ global: _ZN6sluice*; _ZNK6sluice*; _ZT[HISVW]N6sluice*; _ZZN6sluice*; " \
          "_ZGVZN6sluice*; sluice_*; local: *; };"

COMMON_FLAGS = [
    "-Wl,--gc-sections,--strip-all,--build-id=sha1,--hash-style=gnu",
    "-Wl,--no-undefined,-z,relro,-z,now,-z,pack-relative-relocs",
]


@dataclass
class Linker:
    command: list[str]
    flags: list[str]
    scratch: Path
    folders: list[Path] = field(default_factory=list)
    archives: list[Path] = field(default_factory=list)
    shared: dict[str, Path] = field(default_factory=dict)  # By soname.

    def __post_init__(self) -> None:
        (self.scratch / "exports").write_text(EXPORTS)
        searched = elf.output_of(self.command[0], "-print-search-dirs").partition("libraries: =")[2]
        self.folders = [Path(flag[2:]) for flag in self.flags if flag.startswith("-L")]
        self.folders += map(Path, searched.strip().split(":"))
        for flag in dict.fromkeys(self.flags):
            if flag.startswith("-l:"):
                self._add_shared(flag[3:])
            elif flag.startswith("-l"):
                self._add_library("lib" + flag[2:])

    def _find(self, name: str) -> Path | None:
        return next((folder / name for folder in self.folders if (folder / name).exists()), None)

    def _add_shared(self, name: str) -> None:
        if SYSTEM_LIBRARY.match(name):
            return
        path = self._find(name)
        if path is None:
            raise FileNotFoundError(f"the build links with {name}, which cannot be found")
        self.shared[elf.soname_of(path)] = path.resolve()

    def _add_library(self, stem: str) -> None:
        archive, shared = self._find(stem + ".a"), self._find(stem + ".so")
        # Abseil is part of the interface, so a program and the library must share one copy.
        if SYSTEM_LIBRARY.match(stem + ".") or stem.startswith("libabsl_"):
            self._add_shared(stem + ".so")
        elif shared and stem in ("libLLVM", "libMLIR"):
            self.archives += sorted(shared.parent.glob(stem + "?*.a"))
        elif archive and (not shared or self._suits_shared_library(archive)):
            self.archives.append(archive)
            for name in elf.needed_by(shared) if shared else []:
                self._add_shared(name)
        else:
            self._add_shared(stem + ".so")

    def _suits_shared_library(self, archive: Path) -> bool:
        trial = [*self.command, "-shared", f"-Wl,--version-script={self.scratch}/exports",
                 f"-Wl,--whole-archive,{archive},--no-whole-archive", "-o", f"{self.scratch}/trial"]
        return subprocess.run(trial, capture_output=True).returncode == 0

    def _stubs(self, objects: list[Path]) -> Path:
        """LLD would bring all of LLVM's back ends, and Polly, for link-time optimisation."""
        code = b"".join(path.read_bytes() for path in objects)
        stubs = ["_Z18getPollyPluginInfov"]
        for archive in self.archives:
            target = re.fullmatch(r"libLLVM(\w+)Desc\.a", archive.name)
            if target and f"LLVMInitialize{target[1]}Target".encode() not in code:
                parts = ("Target", "TargetInfo", "TargetMC", "AsmParser", "AsmPrinter")
                stubs += [f"LLVMInitialize{target[1]}{part}" for part in parts]
        source = self.scratch / "stubs.c"
        source.write_text("".join(f"void {name}(void) {{}}\n" for name in stubs))
        return source

    def _link(self, output: Path, *arguments: str | Path) -> Path:
        libraries = ["-Wl,--as-needed", *map(str, self.shared.values()), "-lstdc++", "-lm"]
        statistics = f"-Wl,--print-archive-stats={output}.archives"
        subprocess.run([*self.command, *COMMON_FLAGS, statistics, "-fPIC", "-o", output, *arguments,
                        *libraries], check=True)
        return output

    def link_library(self, soname: str, objects: list[Path]) -> Path:
        for name in ("libz", "libzstd"):  # LLVM's archives call them.
            self._add_library(name)
        # Nothing else would find those of Abseil's libraries that only the others need. Bazel puts
        # all the libraries in one folder.
        abseil = [path for name, path in self.shared.items() if name.startswith("libabsl_")]
        return self._link(
            self.scratch / soname, "-shared", f"-Wl,-soname,{soname}",
            f"-Wl,--version-script={self.scratch}/exports,--enable-new-dtags",
            f"-Wl,-rpath,$ORIGIN/{ABSEIL_FOLDER}:$ORIGIN/{PRIVATE_FOLDER}:$ORIGIN",
            *objects, self._stubs(objects), *self.archives, "-Wl,--no-as-needed", *abseil)

    def link_cli(self, objects: list[Path], library: Path) -> Path:
        # Unlike a run path, this older kind also serves what the libraries need in their turn.
        folders = [f"$ORIGIN/../lib/{folder}" for folder in ("", ABSEIL_FOLDER, PRIVATE_FOLDER)]
        return self._link(self.scratch / "sluice", "-pie", "-Wl,--disable-new-dtags",
                          "-Wl,-rpath," + ":".join(folders), *objects, library)

    def archives_used_by(self, output: Path) -> list[Path]:
        rows = [row.split("\t") for row in Path(f"{output}.archives").read_text().splitlines()[1:]]
        return [Path(path) for _, extracted, path in rows if int(extracted) > 0]

    def shipped_with(self, *outputs: Path) -> dict[str, Path]:
        """The shared libraries that they need, directly or not, and that a system may lack."""
        shipped: dict[str, Path] = {}
        pending = list(outputs)
        while pending:
            for name in elf.needed_by(pending.pop()):
                if not SYSTEM_LIBRARY.match(name) and name not in shipped and \
                        all(name != output.name for output in outputs):
                    self._add_shared(name)
                    shipped[name] = self.shared[name]
                    pending.append(shipped[name])
        return shipped
