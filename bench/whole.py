"""Whole runs, from start to written results."""

from dataclasses import replace

from .report import Report, Table
from .runner import BARE, BUILT, PRELOAD, RUN, ZESCORE, Command, Runner, Variant
from .samples import Samples
from .steady import LAUNCHES

MIB = 1 << 20

MEMORY = Table(
    "Peak resident memory, MiB", ("Launches", "Bare", "Added by zescore", "`zescore finalize`")
)


def sycl(runner: Runner, report: Report) -> None:
    """a SYCL program of 50 µs kernels"""
    count = runner.scaled(100_000)
    adapter = {"ONEAPI_DEVICE_SELECTOR": "level_zero:gpu", "SYCL_UR_USE_LEVEL_ZERO_V2": 1}

    def milliseconds(variant: Variant) -> float:
        # The second core stands in for the GPU.
        outcome = runner.measure(variant, [BUILT / "kernels", count], adapter, cores=2)
        runner.require(variant, outcome, "kernels", count)
        return outcome.wall_ns / 1e6

    # The runs are long, and so are steady by themselves.
    fewer = replace(runner, rounds=(runner.rounds + 1) // 2)
    time = fewer.interleave([BARE, RUN], milliseconds)
    slower = (time[RUN] / time[BARE] - 1) * 100
    report.target("SYCL program", f"{time[RUN]} ms", f"bare: {time[BARE]} ms", slower, 2, "% more")


def start(runner: Runner, report: Report) -> None:
    """start and exit, with and without a GPU"""
    start_of(runner, report, "one launch", LAUNCHES.command(1), 20)
    start_of(runner, report, "no GPU", ["true"], 3)


def start_of(runner: Runner, report: Report, name: str, command: Command, most: float) -> None:
    more = replace(runner, rounds=5 * runner.rounds)
    time = more.interleave(
        [BARE, RUN, PRELOAD], lambda variant: runner.measure(variant, command).wall_ns / 1e6
    )
    for variant in (RUN, PRELOAD):
        what = f"Start and exit, {name}, {variant.value}"
        added = time[variant] - time[BARE]
        report.target(what, f"{time[variant]} ms", f"bare: {time[BARE]} ms", added, most, "ms more")


def memory(runner: Runner, report: Report) -> None:
    """peak memory at 1 and 10 million launches; always one round"""
    few, many = runner.scaled(1_000_000), runner.scaled(10_000_000)
    peaks = zip(peak(runner, report, few), peak(runner, report, many), strict=True)
    for name, (small, large) in zip(("added to the program", "of the finalizer"), peaks):
        what = f"Memory {name}, {many:,} launches"
        report.ratio(what, large, f"{few:,} launches", small, 1.1, "MiB")
        report.target(what, f"{large} MiB", "", large, 64, "MiB")


def peak(runner: Runner, report: Report, count: int) -> tuple[Samples, Samples]:
    bare = runner.measure(BARE, LAUNCHES.command(count))
    measured = runner.measure(ZESCORE, LAUNCHES.command(count))
    finalized = runner.run([runner.zescore, "finalize", runner.results])
    runner.require(ZESCORE, measured, "kernels", count)
    alone, both, finalizer = (
        Samples.of([outcome.peak_bytes / MIB]) for outcome in (bare, measured, finalized)
    )
    report.add(MEMORY, f"{count:,}", alone, both - alone, finalizer)
    return both - alone, finalizer
