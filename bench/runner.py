"""Runs a program once, pinned, under one of the variants."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import TypeVar

from .samples import Samples

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / ".deps"
BUILT = ROOT / "target/bench"

Command = Sequence[object]
Variables = Mapping[str, object]
Key = TypeVar("Key")

NOTHING: Variables = {}


class Failure(Exception):
    """A run whose figure would mean nothing."""


class Variant(Enum):
    BARE = "bare"
    LAYER = "layer"
    FLOOR = "floor"
    # Makes only the driver calls that timing takes.
    TIMING = "floor of timing"
    PTI = "PTI"
    # Leaves the journal unfinished, since the finalizer has rows of its own.
    ZESCORE = "zescore"
    # These two write the results.
    RUN = "`zescore run`"
    PRELOAD = "`LD_PRELOAD`"


BARE, LAYER, FLOOR, TIMING, PTI, ZESCORE, RUN, PRELOAD = Variant


@cache
def launcher() -> str:
    """Listens as `zescore run` does, so that programs keep a write-ahead log. Gives the name."""
    name = f"zescore-bench-{os.getpid()}"
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind(f"\0{name}")

    def discard() -> None:
        while True:
            listener.recv(1)

    threading.Thread(target=discard, daemon=True).start()
    return name


@dataclass(frozen=True)
class Outcome:
    wall_ns: int
    cpu_ns: int
    peak_bytes: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Runner:
    product: Path
    scratch: Path
    rounds: int
    scale: float
    wall: bool
    verbose: bool

    @property
    def zescore(self) -> Path:
        return self.product / "zescore"

    @property
    def results(self) -> Path:
        return self.scratch / "results"

    def clear_results(self) -> None:
        shutil.rmtree(self.results, ignore_errors=True)

    def scaled(self, count: int) -> int:
        """In whole batches for each of two threads."""
        return max(1, round(count * self.scale / 200)) * 200

    def time(self, outcome: Outcome) -> int:
        return outcome.wall_ns if self.wall else outcome.cpu_ns

    def interleave(
        self, keys: Iterable[Key], measure: Callable[[Key], float]
    ) -> dict[Key, Samples]:
        """Measures every key in each round, in an order that turns from round to round."""
        values: dict[Key, list[float]] = {key: [] for key in keys}
        order = list(values)
        for _ in range(self.rounds):
            for key in order:
                values[key].append(measure(key))
            order.append(order.pop(0))
        return {key: Samples.of(samples) for key, samples in values.items()}

    def variables(self, variant: Variant) -> Variables:
        layer = {"ZE_ENABLE_TRACING_LAYER": 1}
        everything = {
            "SCOREP_ENABLE_TRACING": "true",
            "SCOREP_LEVEL_ZERO_ENABLE": "all",
            "SCOREP_EXPERIMENT_DIRECTORY": self.results,
        }
        preloaded = {**everything, "LD_PRELOAD": self.product / "libzescore.so"}
        by_variant: dict[Variant, Variables] = {
            BARE: {},
            LAYER: layer,
            FLOOR: {**layer, "LD_PRELOAD": BUILT / "floor.so"},
            TIMING: {**layer, "LD_PRELOAD": BUILT / "timing-floor.so"},
            PTI: {**layer, "LD_PRELOAD": BUILT / "pti.so"},
            ZESCORE: {**preloaded, "ZESCORE_LAUNCHER": launcher()},
            RUN: everything,
            PRELOAD: preloaded,
        }
        return by_variant[variant]

    def measure(
        self, variant: Variant, command: Command, variables: Variables = NOTHING, cores: int = 1
    ) -> Outcome:
        """Runs a program, by default on the soft device, with an empty place for zescore's results."""
        self.clear_results()
        if variant is RUN:
            command = [self.zescore, "run", "--", *command]
        stack = {
            "ZE_ENABLE_ALT_DRIVERS": self.product / "libzescore_soft_device.so",
            "LD_LIBRARY_PATH": f"{DEPS}/loader/1.33:{DEPS}/pti:{DEPS}/sycl/lib",
        }
        return self.run(command, {**stack, **self.variables(variant), **variables}, cores)

    def run(self, command: Command, variables: Variables = NOTHING, cores: int = 1) -> Outcome:
        pinned = ",".join(map(str, sorted(os.sched_getaffinity(0))[-cores:]))
        # Under the batch policy a woken thread does not preempt its waker. So the soft device works
        # off a batch while the program waits, and does not switch threads at every launch.
        line = ["taskset", "-c", pinned, "chrt", "--batch", "0", str(BUILT / "stopwatch"), "env"]
        line += [f"{name}={value}" for name, value in variables.items()] + list(map(str, command))
        if self.verbose:
            print(shlex.join(line), file=sys.stderr)
        # No variable of the caller's may change what is measured.
        clean = {"PATH": os.environ["PATH"]}
        done = subprocess.run(line, env=clean, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Failure(f"status {done.returncode} from {shlex.join(line)}\n{done.stderr}")
        stdout, _, usage = done.stdout.rstrip().rpartition("\n")
        wall_ns, cpu_ns, peak_bytes = map(int, usage.split())
        return Outcome(wall_ns, cpu_ns, peak_bytes, stdout, done.stderr)

    def recorded(self, variant: Variant, outcome: Outcome) -> dict[str, int] | None:
        """How many kernels, calls and functions the tool of the last run has recorded."""
        if variant is PTI:
            said = re.findall(r"(\d+) (kernels|calls)", outcome.stderr)
            return {kind: int(count) for count, kind in said}
        if variant in (ZESCORE, RUN, PRELOAD):
            report = json.loads(self.run([self.zescore, "report", "--json", self.results]).stdout)
            kinds = ("kernels", "calls", "functions")
            return {kind: sum(row["count"] for row in report[kind]) for kind in kinds}
        return None

    def require(self, variant: Variant, outcome: Outcome, kind: str, count: int) -> None:
        """A tool that drops records would look cheap."""
        recorded = self.recorded(variant, outcome)
        if recorded is not None and recorded.get(kind, 0) < count:
            raise Failure(f"{variant.value} recorded {recorded} of {count} {kind}")
