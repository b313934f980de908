"""The licences of what the package takes from others, as Debian records them."""

import re
import subprocess
from pathlib import Path


def packages_of(files: list[Path]) -> set[str]:
    # dpkg knows a file under /lib or under /usr/lib, whichever its package said.
    paths = {str(file.resolve()) for file in files}
    spellings = sorted(paths | {path.removeprefix("/usr") for path in paths})
    found = subprocess.run(["dpkg-query", "--search", *spellings], capture_output=True, text=True)
    owners = re.findall(r"^([^\s:]+)\S*: (/.*)$", found.stdout, re.MULTILINE)
    unknown = paths - {str(Path(path).resolve()) for _, path in owners}
    if unknown:
        raise LookupError(f"no Debian package gives the licence of {', '.join(sorted(unknown))}")
    return {package for package, _ in owners}


def notices_of(packages: set[str]) -> dict[str, bytes]:
    """By file name: each package's notice, and the common licences that those refer to."""
    notices = {name: Path("/usr/share/doc", name, "copyright").read_bytes() for name in packages}
    cited = re.findall(rb"/usr/share/common-licenses/([\w.-]*\w)", b"\n".join(notices.values()))
    for path in (Path("/usr/share/common-licenses", name.decode()) for name in set(cited)):
        if path.is_file():
            notices["common-licenses/" + path.name] = path.read_bytes()
    return notices
