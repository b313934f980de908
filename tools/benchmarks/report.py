"""The benchmark's results, as a table and as JSON."""

import platform
import re
import statistics
import subprocess
import textwrap
from pathlib import Path
from typing import Any

from contestants import CHECKED_STEP, Contestant

LOG_LINES_SHOWN = 6
# Of the norm of a result, by what the operands of products are rounded to.
TOLERANCES = {"": 1e-3, "tf32": 2e-2, "bf16": 5e-2}
Results = dict[str, list[Contestant]]  # By model, with Sluice first.


def machine(device: str, cores: int) -> str:
    processor = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    text = f"{cores} cores of {processor[1] if processor else platform.machine()}"
    if device == "cpu":
        return text
    try:
        gpu = subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"],
                             capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        gpu = "an unknown GPU"
    return gpu.partition("\n")[0] + f", with {text}"


def method(device: str, rounding: str, rounds: int) -> str:
    text = ("A step takes arrays in host memory and gives one there; weights, caches and the "
            "optimiser's state stay where they are used. ")
    if device == "cuda":
        text += "Feeds start in pinned memory. " + {
            "": "Each has its default precision: f32, but TF32 in PyTorch's convolutions. ",
            "tf32": "All is f32, with TF32 on for every contestant. ",
            "bf16": "Matmuls and convolutions are in bf16. PyTorch infers wholly in bf16, and "
                    "trains under autocast. "}[rounding]
    else:
        text += "All is f32. "
    return text + (
        "Each contestant has a fresh process. They compile side by side, and are then timed one "
        "at a time while the others are idle. A time is the median step of a turn"
        + (f", and the median of {rounds} turns" if rounds > 1 else "")
        + f". The results of step {CHECKED_STEP} must agree with those of Sluice on the CPU.")


def time_of(contestant: Contestant) -> float | None:
    if contestant.failure or not contestant.milliseconds:
        return None
    return statistics.median(contestant.milliseconds)


def ratios(contestants: list[Contestant]) -> dict[str, float]:
    """Each peer's time over Sluice's."""
    own = time_of(contestants[0])
    return {peer.name: time / own for peer in contestants[1:] if own and (time := time_of(peer))}


def table(results: Results, names: list[str]) -> str:
    rows = [["model", *names]]
    all_ratios = [ratios(contestants) for contestants in results.values()]
    for (model, contestants), against in zip(results.items(), all_ratios):
        cells = {each.name: f"{time:#.4g}".rstrip(".") if (time := time_of(each)) else
                 "failed" if each.failure else "-" for each in contestants}
        rows.append([model] + [
            cells.get(name, "-") + (f" ({against[name]:.2f}x)" if name in against else "")
            for name in names])
    if len(results) > 1 and len(names) > 1:
        # A mean of fewer models would not be comparable with its neighbours.
        rows.append(["geometric mean"] + [
            f"({statistics.geometric_mean(each[name] for each in all_ratios):.2f}x)"
            if all(name in each for each in all_ratios) else "" for name in names])
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def failure_of(contestant: Contestant) -> str:
    log = contestant.log.read_text(errors="replace") if contestant.log.exists() else ""
    lines = [line[:400] for line in log.splitlines() if line.strip()][-LOG_LINES_SHOWN:]
    return "\n    ".join([f"{contestant.model.name}: {contestant.name} {contestant.failure}",
                          *lines])


def versions(results: Results) -> list[str]:
    return sorted({each.version for row in results.values() for each in row if each.version})


def as_text(results: Results, names: list[str], about: dict[str, Any]) -> str:
    legend = "Milliseconds a step" + (
        ", and in brackets how many times as fast Sluice is." if len(names) > 1 else ".")
    heading = f"{', '.join(versions(results))} on {about['machine']}. {about['method']}"
    notes = about["notes"] + [f"{each.model.name}: {each.name} {each.failure}"
                              for row in results.values() for each in row if each.failure]
    return "\n".join([textwrap.fill(heading, 100), "", legend, table(results, names), *notes])


def as_json(results: Results, about: dict[str, Any]) -> dict[str, Any]:
    return about | {"versions": versions(results), "models": {
        model: {each.name: {
            "ms": time_of(each), "ms_by_round": each.milliseconds,
            "over_sluice": ratios(row).get(each.name), "difference": each.difference,
            "seconds_to_prepare": each.seconds_to_prepare, "failure": each.failure or None,
        } for each in row} for model, row in results.items()}}
