"""The parts of the bundle's script. Each takes the arguments that followed its name."""

import argparse
import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import machine
from jobs import Job, Runner

BUNDLE = Path(__file__).resolve().parent
SLUICE = BUNDLE / "sluice/bin/sluice"
WRITE_MODEL = BUNDLE / "benchmarks/write_model"
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
SANITIZED_MODELS = ("train_resnet18", "train_encoder", "encoder", "bilstm")
SANITIZED_GRAPHS = 5
SANITIZER_STATUS = 99
KERNELS_SHOWN = 5
MOST_SHARES = 8


@dataclass
class Outcome:
    verdict: str  # "passed", "failed" or "skipped".
    headline: str
    details: list[str] = field(default_factory=list)


@dataclass
class Context:
    options: argparse.Namespace
    arguments: list[str]
    runner: Runner
    scratch: Path


def verdict_on(jobs: list[Job]) -> str:
    return "passed" if all(job.status == 0 for job in jobs) else "failed"


def last_lines(job: Job, count: int) -> list[str]:
    return [line for line in job.output.splitlines() if line.strip()][-count:]


def complaint(job: Job, pattern: str, count: int = 4) -> list[str]:
    """The lines from the first that matches, or else the last ones."""
    found = re.search(pattern, job.output, re.MULTILINE)
    lines = job.output[found.start():].splitlines()[:count] if found else last_lines(job, count)
    return [f"{job.title}: {job.ending()}", *(f"  {line}" for line in lines)]


def smoke(context: Context) -> Outcome:
    lines = [f"{name}: {value or 'not found'}" for name, value in machine.describe().items()]
    print(*lines, sep="\n", file=context.runner.log)
    job = compare(context, "--small", "--peers", "none", "--rounds", "0")
    return Outcome(verdict_on([job]), job.ending(),
                   lines + (last_lines(job, 12) if job.status != 0 else []))


def conformance(context: Context) -> Outcome:
    script = BUNDLE / "conformance/run"
    if not script.exists():
        return Outcome("skipped", "the bundle was made without --conformance")
    own = context.arguments + ([] if "--" in context.arguments else ["--"])
    [job] = context.runner.run([Job("conformance", [
        script, SLUICE, "--jobs", str(context.options.jobs), *own,
        "--device", context.options.device])])
    lines = job.output.splitlines()
    headline = lines.pop() if lines and job.status in (0, 1) else job.ending()
    return Outcome(verdict_on([job]), headline, lines if job.status != 0 else [])


def test_programs(context: Context) -> dict[str, dict[str, str]]:
    """With the environment of each. As in the build, no test reads kernels that another left."""
    programs = json.loads((BUNDLE / "tests.json").read_text())
    shared = {"SLUICE_CACHE_DIR": "", "DEVICE": context.options.device}
    return {path: own | shared for path, own in programs.items()}


def takes_seeds(program: str) -> bool:
    return b"FIRST_SEED" in (BUNDLE / program).read_bytes()


def shares_of(program: str, context: Context) -> list[dict[str, str]]:
    options = context.options
    if takes_seeds(program):
        share = -(-options.graphs // min(options.jobs, MOST_SHARES))
        end = options.first_seed + options.graphs
        return [{"FIRST_SEED": str(first), "GRAPHS": str(min(share, end - first))}
                for first in range(options.first_seed, end, share)]
    listing = machine.output_of(BUNDLE / program, "--gtest_list_tests", *context.arguments)
    # Each process pays for opening the device, so it takes a few tests.
    shards = max(1, min(options.jobs, MOST_SHARES, listing.count("\n  ") // 8))
    return [{"GTEST_TOTAL_SHARDS": str(shards), "GTEST_SHARD_INDEX": str(index)}
            for index in range(shards)]


def tests(context: Context) -> Outcome:
    jobs = [Job(" ".join([Path(program).name, *map("=".join, share.items())]),
                [BUNDLE / program, *context.arguments], environment | share)
            for program, environment in test_programs(context).items()
            for share in shares_of(program, context)]
    if not jobs:
        return Outcome("skipped", "the bundle has no tests")
    context.runner.run(jobs, context.options.jobs)
    passed, failed, skipped = (
        sum(len(re.findall(rf"^\[ +{word} +\] .*\(\d+ ms\)$", job.output, re.MULTILINE))
            for job in jobs) for word in ("OK", "FAILED", "SKIPPED"))
    bad = [job for job in jobs if job.status != 0]
    return Outcome(
        "failed" if bad or not passed else "passed",
        f"{passed} passed, {failed} failed, {skipped} skipped; "
        f"{len(jobs) - len(bad)} of {len(jobs)} processes succeeded",
        [line for job in bad for line in complaint(job, r"^.*: Failure$", 6)])


def write_models(context: Context, names: list[str], small: bool) -> dict[str, list[str | Path]]:
    """Returns the arguments with which the command line runs each."""
    folders = {name: context.scratch / (name + "-small" * small) for name in names}
    writers = [Job(f"writing {name}", [WRITE_MODEL, *["--small"] * small, name, folder])
               for name, folder in folders.items()]
    for job in context.runner.run(writers, context.options.jobs):
        if job.status != 0:
            raise RuntimeError(" ".join(complaint(job, "^error")))
    return {name: [folder / "model.sluice", "--feeds", folder / "feeds.npz",
                   "--device", context.options.device, *(folder / "flags.txt").read_text().split()]
            for name, folder in folders.items()}


def sanitizer(context: Context) -> Outcome:
    program = machine.tool("compute-sanitizer")
    if context.options.device != "cuda":
        return Outcome("skipped", "it checks only CUDA")
    if not program:
        return Outcome("failed", "compute-sanitizer was not found")
    tools = [word for word in context.arguments if word in SANITIZERS] or list(SANITIZERS)
    flags = [word for word in context.arguments if word not in SANITIZERS]
    models = write_models(context, list(SANITIZED_MODELS), small=True)
    subjects = [Job(name, [SLUICE, "run", *arguments, "--steps", "3"])
                for name, arguments in models.items()]
    seeds = {"FIRST_SEED": str(context.options.first_seed), "GRAPHS": str(SANITIZED_GRAPHS)}
    subjects += [Job(Path(test).name, [BUNDLE / test], environment | seeds)
                 for test, environment in test_programs(context).items() if "random_graph" in test]
    # Sluice checks each call's status itself, and the libraries make calls that may fail.
    jobs = [Job(f"{tool} of {subject.title}",
                [program, "--tool", tool, "--error-exitcode", str(SANITIZER_STATUS),
                 "--print-limit", "10", "--report-api-errors", "no", *flags, *subject.command],
                subject.environment) for tool in tools for subject in subjects]
    context.runner.run(jobs, context.options.jobs)
    bad = [job for job in jobs if job.status != 0]
    bad.sort(key=lambda job: job.status is None)
    return Outcome(verdict_on(jobs), f"{len(jobs) - len(bad)} of {len(jobs)} runs were clean",
                   [line for job in bad
                    for line in complaint(job, r"^=+ (?!COMPUTE-SANITIZER|\w+ SUMMARY: 0 )\S", 3)])


def compare(context: Context, *arguments: str | Path) -> Job:
    return context.runner.run([Job("bench", [
        sys.executable, "-B", BUNDLE / "benchmarks/compare.py", "--sluice", SLUICE,
        "--write-model", WRITE_MODEL, "--device", context.options.device, *arguments])])[0]


def bench(context: Context) -> Outcome:
    name = "-".join(["bench", *re.findall(r"\w+", " ".join(context.arguments))])[:100]
    job = compare(context, "--json", context.options.logs / f"{name}.json", *context.arguments)
    _, found, table = job.output.partition("Milliseconds a step")
    return Outcome(verdict_on([job]), job.ending(),
                   (found + table).splitlines() or last_lines(job, 30))


def profile(context: Context) -> Outcome:
    known = machine.output_of(WRITE_MODEL, "--list").split()
    names = [word for word in context.arguments if word in known] or known
    flags = [word for word in context.arguments if word not in [*known, "--small"]]
    models = write_models(context, names, small="--small" in context.arguments)
    # Compiling into the cache can be done side by side, which timing cannot.
    context.runner.run(
        [Job(f"compiling {name}", [SLUICE, "run", *arguments, *flags,
                                   "--out", context.scratch / f"{name}.npz"])
         for name, arguments in models.items()], context.options.jobs)
    jobs = context.runner.run([Job(name, [SLUICE, "bench", *arguments, "--profile", *flags])
                               for name, arguments in models.items()])
    details = []
    for job in jobs:
        median = re.search(r"^median +(\S+ ms)", job.output, re.MULTILINE)
        slowest = re.findall(r"^ *[\d.]+ +[\d.]+%.{,90}", job.output, re.MULTILINE)[:KERNELS_SHOWN]
        details += ([f"{job.title}: {median[1]}", *slowest] if job.status == 0 and median else
                    complaint(job, "^error"))
    return Outcome(verdict_on(jobs), f"{len(jobs)} models", details)


PARTS: dict[str, Callable[[Context], Outcome]] = {
    part.__name__: part for part in (smoke, bench, tests, conformance, sanitizer, profile)}
