"""Runs programs on an NVIDIA GPU, bare and measured, and reads the results."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "target/programs/gpu"
WORK = str(BUILT / "work")
TRAIN = (sys.executable, str(ROOT / "tests/programs/cuda/train.py"))
RANGES = (sys.executable, str(ROOT / "tests/programs/cuda/ranges.py"))
SCRATCH = tempfile.TemporaryDirectory(prefix="zescore-gpu-")
DEADLINE = 120
EVENT = re.compile(r"(ENTER|LEAVE|METRIC) +(\d+) +(\d+) +(.*)")


def run(*command: str, **variables: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        command,
        check=False,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=DEADLINE,
    )
    if done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stderr[-4000:]}")
    return done


def printed(output: str) -> list[tuple[str, float]]:
    """The `key value` lines of a program."""
    return [(key, float(value)) for key, value in re.findall(r"(?m)^(\w+) ([\d.]+)$", output)]


def fresh_directory() -> str:
    return f"{tempfile.mkdtemp(dir=SCRATCH.name)}/results"


@dataclass
class Visit:
    name: str
    start: int
    end: int


class Results:
    """An experiment whose archive is valid, ordered and nested, and whose accounting adds up."""

    def __init__(self, directory: str, stdout: str = "", stderr: str = "") -> None:
        self.printed, self.stderr = printed(stdout), stderr
        self.report: dict[str, Any] = json.loads(
            run("zescore", "report", "--json", directory).stdout
        )
        self.operations: dict[str, int] = self.report["operations"]
        self.visits: list[Visit] = []
        self.values: list[tuple[int, str, float]] = []
        self._read(f"{directory}/traces.otf2")
        accounted = sum(self.operations[key] for key in ("recorded", "filtered", "lost"))
        assert accounted == self.operations["submitted"], self.operations

    def _read(self, anchor: str) -> None:
        stacks: dict[str, list[tuple[str, int]]] = {}
        last: dict[str, int] = {}
        listing = run("otf2-print", "-Werror", "-A", anchor)
        assert not listing.stderr, listing.stderr
        # The name of an error may have the word with which otf2-print marks an undefined id.
        assert "INVALID" not in listing.stdout.replace("CUDA_ERROR_INVALID_", "")
        for kind, location, ticks, rest in EVENT.findall(listing.stdout):
            time = int(ticks)
            assert time >= last.get(location, 0), f"time goes back on location {location}"
            last[location] = time
            if kind == "METRIC":
                values = re.findall(r'\("([^"]+)" <\d+>; \w+; ([^)]+)\)', rest)
                self.values += [(time, name, float(value)) for name, value in values]
            elif kind == "ENTER":
                stacks.setdefault(location, []).append((rest, time))
            else:
                region, start = stacks[location].pop()
                assert region == rest, f"{region} is left as {rest}"
                self.visits.append(Visit(re.split(r'["(]', rest)[1], start, time))
        assert not any(stacks.values()), "a region is never left"

    def kernels(self) -> Counter[str]:
        """Launches by the kernel's name, without its parameters."""
        counts: Counter[str] = Counter()
        for kernel in self.report["kernels"]:
            counts[kernel["name"].split("(")[0]] += kernel["count"]
        return counts

    def named(self, name: str) -> list[Visit]:
        return [visit for visit in self.visits if visit.name == name]

    def total(self, metric: str, start: int, end: int) -> float:
        return sum(v for time, name, v in self.values if name == metric and start <= time <= end)


def measure(*arguments: str, **variables: str) -> Results:
    """Traces a program in nanoseconds. It has to succeed, with complete results."""
    directory = fresh_directory()
    command = ("zescore", "run", "--trace", "-o", directory, *arguments)
    done = run(*command, SCOREP_TIMER="clock_gettime", **variables)
    assert "panicked" not in done.stderr and Path(directory, "traces.otf2").exists(), done.stderr
    results = Results(directory, done.stdout, done.stderr)
    assert results.report["complete"], done.stderr
    return results
