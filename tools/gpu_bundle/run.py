#!/usr/bin/env python3
"""Checks and times Sluice on this machine's GPU, and ends within its limit.

  smoke        the GPU, its driver and its libraries, and small models against the CPU
  bench        Sluice's steps, and its peers'; takes the flags of `./dev bench`
  tests        the test programs, shared out over the cores; takes GoogleTest's flags
  conformance  the suite, if the bundle has one; takes its arguments
  sanitizer    memcheck, racecheck, initcheck and synccheck, of small steps and some random graphs;
               takes the names of those wanted, and compute-sanitizer's flags
  profile      each model's kernels; takes models' names, --small and the flags of `sluice bench`

A part's arguments follow its name: run --logs out tests bench --peers none profile encoder

With no part named it does the smoke test, times Sluice alone, runs the checks, and then times
PyTorch. Each result is added to summary.txt as it comes.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import machine
from jobs import Runner
from parts import BUNDLE, PARTS, Context, Outcome

# The summary should fit a screen or two. The logs have everything.
SUMMARY_CHARACTERS = 10_000
LINE_CHARACTERS = 200
DEFAULT_PARTS = [
    "smoke", "bench --peers none", "bench --peers none --bf16", "tests", "conformance", "sanitizer",
    "bench --peers torch-graphs --bf16", "bench --peers torch-graphs"]
# Each part that is yet to come is sure of so many seconds, if the limit allows.
RESERVED_SECONDS = 45


def parse_arguments(words: list[str]) -> tuple[argparse.Namespace, list[list[str]]]:
    """Returns the options, and each part as its name and its arguments."""
    groups: list[list[str]] = [[]]
    for word in words:
        if word in PARTS and groups[-1][-1:] != ["--logs"]:
            groups.append([])
        groups[-1].append(word)
    parser = argparse.ArgumentParser(
        usage="%(prog)s [OPTION...] [PART [ARGUMENT...]]...", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--logs", type=Path, default=Path("logs"), metavar="DIR", help="gets a log for each part")
    add("--device", choices=["cuda", "cpu"], default="cuda")
    add("--jobs", type=int, default=machine.CORES, metavar="N", help="processes at once")
    add("--limit", type=float, default=520, metavar="S", help="seconds for all the parts (520)")
    add("--graphs", type=int, default=160, metavar="N", help="seeds for each random test (160)")
    add("--first-seed", type=int, default=0, metavar="N")
    options = parser.parse_args(groups[0])
    if min(options.jobs, options.graphs, options.limit) <= 0 or options.first_seed < 0:
        parser.error("--jobs, --graphs and --limit must be positive, and --first-seed not negative")
    options.logs = options.logs.resolve()
    try:
        options.logs.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make {options.logs}: {error.strerror}")
    return options, groups[1:] or [part.split() for part in DEFAULT_PARTS]


def run_part(name: str, arguments: list[str], options: argparse.Namespace,
             scratch: Path, seconds: float) -> Outcome:
    with (options.logs / f"{name}.log").open("a") as log:
        try:
            runner = Runner(log, BUNDLE / "data", seconds)
            return PARTS[name](Context(options, arguments, runner, scratch))
        except Exception as error:  # One part's trouble must not cost the others their turn.
            traceback.print_exc(file=log)
            return Outcome("failed", f"{type(error).__name__}: {error}")


def abridged(lines: list[str], characters: int) -> list[str]:
    kept: list[str] = []
    for line in lines:
        characters -= min(len(line), LINE_CHARACTERS) + 3
        if characters < 0:
            return [*kept, f"  (and {len(lines) - len(kept)} more lines, in the log)"]
        kept.append("  " + line[:LINE_CHARACTERS])
    return kept


def main() -> int:
    options, parts = parse_arguments(sys.argv[1:])
    deadline = time.monotonic() + options.limit
    # Scripts that ask for `python3` get this one, with its packages, and so does Sluice.
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}"
    os.environ["PYTHONUNBUFFERED"] = "1"
    summary = []
    failed = False
    with tempfile.TemporaryDirectory(prefix="sluice-gpu-") as scratch:
        os.environ["SLUICE_CACHE_DIR"] = f"{scratch}/cache"
        for done, (name, *arguments) in enumerate(parts):
            start = time.monotonic()
            left, later = deadline - start, len(parts) - done - 1
            seconds = max(left - later * RESERVED_SECONDS, left / (later + 1))
            outcome = run_part(name, arguments, options, Path(scratch), seconds)
            summary.append(f"{' '.join([name, *arguments])}: {outcome.verdict} in "
                           f"{time.monotonic() - start:.0f} s "
                           f"({outcome.headline[:LINE_CHARACTERS]})")
            print(summary[-1], *abridged(outcome.details, SUMMARY_CHARACTERS // len(parts)),
                  sep="\n", flush=True)
            with (options.logs / "summary.txt").open("a") as record:
                print(summary[-1], *outcome.details, "", sep="\n", file=record)
            failed |= outcome.verdict == "failed"
            if name == "smoke" and failed:
                break
    print("", *summary, f"The logs are in {options.logs}.", sep="\n")
    return int(failed)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
