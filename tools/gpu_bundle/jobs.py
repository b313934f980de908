"""Runs a part's commands side by side until its time is up, and keeps their output in its log."""

import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

SECONDS_TO_CLEAN_UP = 2


@dataclass
class Job:
    title: str
    command: list[str | Path]
    environment: dict[str, str] = field(default_factory=dict)
    output: str = ""
    status: int | None = None  # It has none if the time ran out.

    def ending(self) -> str:
        if self.status is None:
            return "ran out of time"
        return f"exit status {self.status}" if self.status >= 0 else f"signal {-self.status}"


class Runner:
    def __init__(self, log: TextIO, folder: Path, seconds: float) -> None:
        self.log = log
        self.folder = folder
        self.deadline = time.monotonic() + seconds
        self.lock = threading.Lock()

    def run(self, jobs: list[Job], at_once: int = 1) -> list[Job]:
        with ThreadPoolExecutor(at_once) as pool:
            try:
                list(pool.map(lambda job: self._run_one(job, alone=at_once == 1), jobs))
            except KeyboardInterrupt:
                self.deadline = 0
                raise
        return jobs

    def _run_one(self, job: Job, alone: bool) -> None:
        """A job that runs alone is logged as it goes, which is of use if the script is killed."""
        pending: list[bytes] = []
        record = self._write if alone else pending.append
        words = [f"{name}={value}" for name, value in job.environment.items()]
        record(f"==== {job.title}\n$ {shlex.join([*words, *map(str, job.command)])}\n".encode())
        start = time.monotonic()
        if start < self.deadline:
            try:
                self._execute(job, record)
            except OSError as error:
                job.output, job.status = f"{error}\n", 127
                record(job.output.encode())
        record(f"---- {job.ending()}, after {time.monotonic() - start:.1f} s\n\n".encode())
        self._write(b"".join(pending))

    def _write(self, text: bytes) -> None:
        with self.lock:
            print(text.decode(errors="replace"), end="", file=self.log, flush=True)

    def _execute(self, job: Job, record: Callable[[bytes], None]) -> None:
        # A pipe would stay open for as long as any child of the command lives.
        with tempfile.NamedTemporaryFile() as output, open(output.name, "rb") as reader, \
                tempfile.TemporaryDirectory() as scratch:
            process = subprocess.Popen(
                job.command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output,
                stderr=output, start_new_session=True,
                env=os.environ | {"TEST_TMPDIR": scratch} | job.environment)
            while process.poll() is None and time.monotonic() < self.deadline:
                time.sleep(0.02)
                record(reader.read())
            job.status = process.poll()
            for how in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, how)
                    process.wait(SECONDS_TO_CLEAN_UP)
            record(reader.read())
            job.output = Path(output.name).read_text(errors="replace")
