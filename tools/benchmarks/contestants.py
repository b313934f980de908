"""One runtime on one model, in processes of its own: first prepared, and later timed."""

import json
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from twin import Array

# Results are compared at this step, so for training after two updates.
CHECKED_STEP = 3


@dataclass(frozen=True)
class Peer:
    package: str
    mode: str
    devices: tuple[str, ...] = ("cpu", "cuda")
    has_bf16: bool = True
    lacks: tuple[str, ...] = ()  # The models that have no twin in it.


PEERS = {
    "torch": Peer("torch", "eager"),
    "torch-compile": Peer("torch", "default"),
    "torch-graphs": Peer("torch", "reduce-overhead", ("cuda",)),
    "jax": Peer("jax", "jit", has_bf16=False, lacks=("decoder", "train_gpt")),
}


class Failure(Exception):
    pass


@dataclass
class Contestant:
    name: str
    model: Path
    program: str  # The `sluice` command, or a Python that has the peer.
    flags: list[str]  # For the device and the precision.
    environment: dict[str, str]
    limit: float  # Seconds for preparing, and for each turn at being timed.
    version: str = ""
    milliseconds: list[float] = field(default_factory=list)
    seconds_to_prepare: float | None = None
    difference: float | None = None
    failure: str = ""
    process: subprocess.Popen[str] | None = None

    @property
    def result(self) -> Path:
        return self.model / f"{self.name}.npz"

    def load_result(self) -> Array:
        with np.load(self.result) as arrays:
            result: Array = arrays["result"]
        return result

    @property
    def log(self) -> Path:
        return self.model / f"{self.name}.log"

    def prepare(self) -> None:
        """Compiles, and saves the result of the checked step."""
        start = time.monotonic()
        try:
            self._prepare()
            self.seconds_to_prepare = time.monotonic() - start
        except (Failure, OSError, ValueError) as failure:
            self.fail(str(failure))

    def take_turn(self, seconds: float) -> None:
        try:
            self.milliseconds.append(self._time(seconds))
        except (Failure, OSError, ValueError) as failure:
            self.fail(str(failure))

    def fail(self, reason: str) -> None:
        self.failure = reason
        self.stop()

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is None:
            return
        try:
            os.killpg(process.pid, signal.SIGKILL)  # With a compiler's workers.
        except ProcessLookupError:
            pass
        process.wait()

    def _start(self, *arguments: str | Path) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [self.program, *arguments, *self.flags], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True,
                env=os.environ | self.environment)

    def _running(self) -> subprocess.Popen[str]:
        if self.process is None:
            raise Failure("was stopped")
        return self.process

    def _prepare(self) -> None:
        raise NotImplementedError

    def _time(self, seconds: float) -> float:
        raise NotImplementedError


class Sluice(Contestant):
    """What the first process compiled, the timed ones find in the kernel cache."""

    def _command(self, verb: str, *arguments: str | Path) -> str:
        self._start(verb, self.model / "model.sluice", "--feeds", self.model / "feeds.npz",
                    *(self.model / "flags.txt").read_text().split(), *arguments)
        process = self._running()
        try:
            answer, _ = process.communicate(timeout=self.limit)
        except subprocess.TimeoutExpired:
            raise Failure(f"gave no answer in {self.limit:g} s") from None
        self.process = None
        if process.returncode != 0:
            raise Failure(f"ended with status {process.returncode}")
        return answer

    def _prepare(self) -> None:
        self._command("run", "--steps", str(CHECKED_STEP), "--out", self.result)
        self.version = "Sluice"

    def _time(self, seconds: float) -> float:
        return float(json.loads(self._command("bench", "--format", "json"))["median_ms"])


class Twin(Contestant):
    """It waits, idle, between its turns. twin.py is the other end."""

    def _answer(self) -> str:
        process = self._running()
        if not (process.stdout and select.select([process.stdout], [], [], self.limit)[0]):
            raise Failure(f"gave no answer in {self.limit:g} s")
        if line := process.stdout.readline():
            return line.strip()
        raise Failure(f"ended with status {process.wait()}")

    def _prepare(self) -> None:
        peer = PEERS[self.name]
        self._start("-B", Path(__file__).with_name(f"twin_{peer.package}.py"), self.model,
                    "--mode", peer.mode, "--steps", str(CHECKED_STEP), "--out", self.result)
        self.version = self._answer().removeprefix("ready ")

    def _time(self, seconds: float) -> float:
        print(seconds, file=self._running().stdin, flush=True)
        return float(self._answer())
