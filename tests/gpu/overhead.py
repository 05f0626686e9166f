"""What zescore adds to CUDA programs, beside a client that throws everything away.

Usage: overhead.py [launches] [waits] [pytorch]

It fails if a target is missed.
"""

import shutil
import statistics
import sys
from collections.abc import Callable, Sequence

from runs import BUILT, TRAIN, WORK, fresh_directory, printed, run

Way = Callable[[Sequence[str]], str]


def under_zescore(*options: str) -> Way:
    def way(program: Sequence[str]) -> str:
        directory = fresh_directory()
        done = run("zescore", "run", "-o", directory, *options, *program)
        assert "was not measured" not in done.stderr, done.stderr
        shutil.rmtree(directory)
        return done.stdout

    return way


WAYS: dict[str, Way] = {
    "bare": lambda program: run(*program).stdout,
    "floor": lambda program: run(*program, CUDA_INJECTION64_PATH=str(BUILT / "floor.so")).stdout,
    "zescore": under_zescore(),
    "zescore --trace": under_zescore("--trace"),
}
PROFILERS: dict[str, Way] = {
    "its profiler": lambda program: run(*program, "profiled").stdout,
    "its profiler, CUDA only": lambda program: run(*program, "profiled-cuda").stdout,
}


def compare(
    title: str, program: Sequence[str], ways: dict[str, Way], rounds: int
) -> dict[str, float]:
    """Gives what each way adds. They take turns, so that a drift of the machine meets all alike."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds):
        for name, way in ways.items():
            times[name].append(printed(way(program))[0][1])
    bare, floor = (statistics.median(times[name]) for name in ("bare", "floor"))
    print(f"{title:32}  median     min     max   added  against the floor")
    for name, own in times.items():
        median = statistics.median(own)
        figures = "".join(
            f"{figure:8.0f}" for figure in (median, min(own), max(own), median - bare)
        )
        print(f"{name:32}{figures}{(median - bare) / (floor - bare):8.2f}", flush=True)
    return {name: statistics.median(own) - bare for name, own in times.items()}


def holds(target: str, added: dict[str, float], limit: float) -> bool:
    is_met = max(added["zescore"], added["zescore --trace"]) <= limit
    print(f"{'met' if is_met else 'MISSED'}: {target}\n", flush=True)
    return is_met


def launches() -> bool:
    added = compare("ns for an empty launch", (WORK, "launches", "200000"), WAYS, 21)
    return holds("at most 1.25 times the floor", added, 1.25 * added["floor"])


def waits() -> bool:
    """This has no target."""
    compare("ns for a launch and a wait", (WORK, "waits", "50000"), WAYS, 5)
    return True


def pytorch() -> bool:
    added = compare("µs for a step of training", TRAIN, WAYS | PROFILERS, 5)
    return holds("less than its profiler", added, min(added[name] for name in PROFILERS))


if __name__ == "__main__":
    benchmarks = {"launches": launches, "waits": waits, "pytorch": pytorch}
    met = [benchmarks[name]() for name in sys.argv[1:] or benchmarks]
    sys.exit(0 if all(met) else 1)
