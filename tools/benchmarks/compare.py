"""Times Sluice beside PyTorch and JAX, on the same models with the same weights."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import report
from contestants import PEERS, Contestant, Sluice, Twin

CORES = len(os.sched_getaffinity(0))


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    return int(positive(str(int(text))))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--tf32", action="store_true", help="let every contestant use TF32")
    add("--bf16", action="store_true", help="let every contestant use bf16")
    add("--only", metavar="A,B", help="these models")
    add("--peers", metavar="A,B", help=f"of {', '.join(PEERS)}; or none")
    add("--rounds", type=int, choices=range(100), metavar="N",
        help="turns at being timed (3; with CUDA, 1); with 0, results are only compared")
    add("--seconds", type=positive, metavar="S", help="of a peer's turn (1; with CUDA, 0.25)")
    add("--jobs", type=count, metavar="N", default=CORES * 3 // 2,
        help="contestants that compile at once; with 1, none tunes its kernels on a busy device")
    add("--limit", type=positive, metavar="S", default=300,
        help="seconds for a contestant to compile, or to take a turn (300)")
    add("--small", action="store_true", help="tiny models, to try the set-up")
    add("--json", type=Path, metavar="FILE", help="write the results there too")
    add("--venv", type=Path, metavar="DIR", help="install the peers there, if they are missing")
    add("--python", metavar="PROGRAM", help="or take them from this Python")
    add("--sluice", required=True, help=argparse.SUPPRESS)
    add("--write-model", required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()

    def chosen(flag: str, text: str | None, known: list[str]) -> list[str]:
        names = known if text is None else list(dict.fromkeys(text.split(",")))
        if unknown := [name for name in names if name not in known]:
            parser.error(f"{flag} takes {', '.join(known)}, but not `{unknown[0]}`")
        return names

    on_gpu = options.device == "cuda"
    options.rounding = "bf16" if options.bf16 else "tf32" if options.tf32 else ""
    if options.rounding and not on_gpu:
        parser.error(f"--{options.rounding} needs --device cuda")
    if options.json and (options.json.is_dir() or not os.access(options.json.parent, os.W_OK)):
        parser.error(f"cannot write {options.json}")
    models = subprocess.check_output([options.write_model, "--list"], text=True).split()
    options.only = chosen("--only", options.only, models)
    peers = [name for name, peer in PEERS.items()
             if options.device in peer.devices and (peer.has_bf16 or not options.bf16)]
    options.peers = [] if options.peers == "none" else chosen("--peers", options.peers, peers)
    options.rounds = (1 if on_gpu else 3) if options.rounds is None else options.rounds
    options.seconds = options.seconds or (0.25 if on_gpu else 1)
    return options


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def has_package(python: str, package: str) -> bool:
    test = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{package}'))"
    try:
        return subprocess.run([python, "-c", test]).returncode == 0
    except OSError:
        return False


def find_peers(options: argparse.Namespace) -> list[str]:
    """Sets `options.python`, drops the peers that it lacks, and returns a note on each."""
    installs = options.venv and not options.python
    python = options.python = options.python or str(
        options.venv / "bin/python" if installs else sys.executable)
    notes = []
    for package in sorted({PEERS[name].package for name in options.peers}):
        jax_on_gpu = (package, options.device) == ("jax", "cuda")
        wanted, module = ("jax[cuda13]", "jax_cuda13_plugin") if jax_on_gpu else (package, package)
        if installs and not has_package(python, module):
            say(f"installing {wanted} in {options.venv}")
            if subprocess.run([sys.executable, "-m", "venv", options.venv]).returncode == 0:
                subprocess.run([python, "-m", "pip", "install", "--quiet", wanted, "numpy"],
                               stdout=sys.stderr)
        if not has_package(python, package):
            notes.append(f"{package} is left out, as {python} does not have it")
            options.peers = [name for name in options.peers if PEERS[name].package != package]
    return notes


def enter(options: argparse.Namespace, model: Path, rivals: int) -> list[Contestant]:
    flags = ["--device", options.device] + [f"--{options.rounding}"] * bool(options.rounding)
    environment = {
        "SLUICE_CACHE_DIR": str(model / "sluice-cache"),
        # JAX would take three quarters of the device's memory.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        # Each would start a worker for every core. The slowest is left alone, so it needs a few.
        "TORCHINDUCTOR_COMPILE_THREADS": str(max(1, CORES // min(rivals, 4))),
    }
    row: list[Contestant] = [
        Sluice("sluice", model, options.sluice, flags, environment, options.limit)]
    row += [Twin(name, model, options.python, flags, environment, options.limit)
            for name in options.peers
            if model.name not in PEERS[name].lacks]
    if options.device != "cpu":  # Never timed, but there to tell who is wrong.
        row.append(Sluice("sluice-cpu", model, options.sluice, [], environment, options.limit))
    return row


def check_results(row: list[Contestant], rounding: str) -> None:
    """Against Sluice on the CPU, or failing that the first contestant that has a result."""
    finished = sorted((each for each in row if not each.failure),
                      key=lambda each: each.name != "sluice-cpu")
    for each in finished:
        wanted, got = (who.load_result().astype("f8") for who in (finished[0], each))
        if got.shape != wanted.shape or not np.isfinite(got).all():
            each.fail(f"gave a result of shape {got.shape} with the sum {got.sum()}")
            continue
        difference = float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))
        each.difference = difference if np.isfinite(difference) else None
        # PyTorch rounds the operands of a GPU's convolutions to TF32 unless it is told not to.
        by_default = "tf32" if isinstance(each, Twin) and "cuda" in each.flags else ""
        if difference > report.TOLERANCES[rounding or by_default]:
            each.fail(f"differs from {finished[0].name} by {difference:.2g} of the norm")


def run_heat(options: argparse.Namespace, models: list[Path]) -> report.Results:
    rivals = len(models) * (1 + len(options.peers))
    results = {model.name: enter(options, model, min(rivals, options.jobs)) for model in models}
    everyone = [each for row in results.values() for each in row]

    def write(model: Path) -> None:
        subprocess.run([options.write_model, *["--small"] * options.small, model.name, model],
                       check=True)

    def prepare(each: Contestant) -> None:
        each.prepare()
        say(report.failure_of(each) if each.failure else
            f"{each.model.name}: {each.name} is ready after {each.seconds_to_prepare:.1f} s")

    def slowest_first(each: Contestant) -> tuple[bool, bool]:
        compiles = isinstance(each, Twin) and PEERS[each.name].mode != "eager"
        return not compiles, not each.model.name.startswith("train")

    pool = ThreadPoolExecutor(options.jobs)
    try:
        list(pool.map(write, models))
        list(pool.map(prepare, sorted(everyone, key=slowest_first)))
        for row in results.values():
            check_results(row, options.rounding)
        for each in everyone * options.rounds:
            if not each.failure and each.name != "sluice-cpu":
                each.take_turn(options.seconds)
                say(report.failure_of(each) if each.failure else
                    f"{each.model.name}: {each.name} takes {each.milliseconds[-1]:.4g} ms")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for each in everyone:
            each.stop()
    return results


def main() -> int:
    options = parse_options()
    notes = find_peers(options)
    results: report.Results = {}
    with tempfile.TemporaryDirectory(prefix="sluice-bench-") as scratch:
        models = [Path(scratch, name) for name in options.only]
        # Each process waits with its model loaded, and a GPU's host has the room for them all.
        for heat in [models] if options.device == "cuda" else [[model] for model in models]:
            results |= run_heat(options, heat)
    about = {
        "device": options.device, "rounding": options.rounding, "small": options.small,
        "notes": notes,
        "machine": report.machine(options.device, CORES),
        "method": report.method(options.device, options.rounding, options.rounds)}
    print(report.as_text(results, ["sluice", *options.peers], about))
    if options.json:
        options.json.write_text(json.dumps(report.as_json(results, about), indent=1) + "\n")
    return int(any(each.failure for row in results.values() for each in row))


if __name__ == "__main__":
    # The contestants are in sessions of their own, so only the way out through `finally` ends them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
