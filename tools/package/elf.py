"""What packaging needs to know of, and do to, programs and shared libraries."""

import functools
import re
import subprocess
from pathlib import Path


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def _dynamic_section(file: Path) -> str:
    return output_of("readelf", "--dynamic", file)


def _dynamic_entries(file: Path, tag: str) -> list[str]:
    return re.findall(rf"\({tag}\).*\[(.*)\]", _dynamic_section(file.resolve()))


def needed_by(file: Path) -> list[str]:
    return _dynamic_entries(file, "NEEDED")


def soname_of(library: Path) -> str:
    return _dynamic_entries(library, "SONAME")[0]


def with_protobuf_renamed(file: Path) -> bytes:
    """The file, with names for protobuf's symbols and library that no other copy has.

    Debian's static protobuf cannot be linked into a shared library, and its shared one would take
    the place of a program's own of another version, or the reverse. The GNU hash of a name is a
    polynomial in 33, so "qQ" can stand for "pr" with no change to any table.
    """
    sections = output_of("readelf", "--sections", "--wide", file)
    strings = re.search(r"\.dynstr +STRTAB +\w+ (\w+) (\w+)", sections)
    if strings is None or re.search(r" \.hash ", sections):
        raise ValueError(f"{file} must have dynamic symbols, and only a GNU hash table of them")
    start, size = (int(number, 16) for number in strings.groups())
    end = start + size
    contents = file.read_bytes()
    names = private_file_name(contents[start:end].decode("latin-1")).replace("protobuf", "qQotobuf")
    return contents[:start] + names.encode("latin-1") + contents[end:]


def private_file_name(name: str) -> str:
    return name.replace("libprotobuf.so", "libsluicepb.so")
