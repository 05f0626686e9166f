"""`zescore finalize` against a plain loop over libotf2."""

import shutil
from pathlib import Path

from .report import Report
from .runner import BUILT, ZESCORE, Failure, Runner
from .steady import LAUNCHES

LOOP = "C loop"
PROFILING = {"trace only": "false", "trace and profile": "true"}


def finalize(runner: Runner, report: Report) -> None:
    """turning the journal into OTF2"""
    count = runner.scaled(500_000)
    for name, profiling in PROFILING.items():
        variables = {"SCOREP_ENABLE_PROFILING": profiling}
        outcome = runner.measure(ZESCORE, LAUNCHES.command(count), variables)
        runner.require(ZESCORE, outcome, "kernels", count)
        shutil.rmtree(runner.scratch / name, ignore_errors=True)
        runner.results.rename(runner.scratch / name)

    sizes: dict[str, int] = {}

    def each(name: str) -> float:
        shutil.rmtree(runner.results, ignore_errors=True)
        if name == LOOP:
            outcome = runner.run([BUILT / "otf2-loop", runner.results, count])
        else:
            shutil.copytree(runner.scratch / name, runner.results)
            outcome = runner.run([runner.zescore, "finalize", runner.results])
        sizes[name] = event_bytes(runner.results)
        return runner.time(outcome) / count

    cost = runner.interleave([LOOP, *PROFILING], each)
    for name in PROFILING:
        # Not closer, since a kernel that ends in the tick of its start saves a timestamp.
        if not 0.9 < sizes[name] / sizes[LOOP] < 1.02:
            raise Failure(f"otf2-loop.c does not write zescore's events; bytes: {sizes}")
        report.ratio(f"Finalizing a launch, {name}", cost[name], LOOP, cost[LOOP], 1.3)


def event_bytes(experiment: Path) -> int:
    return sum(file.stat().st_size for file in experiment.glob("traces/*.evt"))
