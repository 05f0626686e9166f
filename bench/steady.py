"""What one more launch, call or function costs in a run that is under way."""

from dataclasses import dataclass, field, replace

from .report import Report, Table
from .runner import BARE, BUILT, FLOOR, LAYER, PTI, ZESCORE, Runner, Variables, Variant
from .samples import Samples

VARIANTS = [BARE, LAYER, FLOOR, PTI, ZESCORE]

COSTS = Table(
    "Nanoseconds for each: bare, and added to that",
    ("What", "Bare", "Layer, no tracer", "Floor", "PTI", "zescore"),
)
THREADS = Table(
    "Nanoseconds for each, by threads: bare, and added to that",
    ("What", "Variant", "One thread", "Two threads", "Ratio", "Cores at work"),
)


@dataclass(frozen=True)
class Load:
    """A program whose first argument says how often it does its one thing."""

    program: str
    count: int
    # What the tools have to record that often.
    records: str | None
    options: tuple[str, ...] = ()
    threads: int | None = 1
    variables: Variables = field(default_factory=dict, hash=False)

    def command(self, count: int) -> list[object]:
        threads = [self.threads] if self.threads else []
        return [BUILT / self.program, count, *threads, *self.options]


LAUNCHES = Load("launches", 100_000, "kernels", ("in-order", "immediate", "none"))
CALLS = Load("calls", 1_000_000, "calls")

Case = tuple[Variant, Load]


def costs(runner: Runner, cases: list[Case]) -> dict[Case, Samples]:
    """A long run less a short one, so that start and exit drop out and the draining stays in."""
    unchecked = set(cases)

    def each(case: Case) -> float:
        variant, load = case
        short, long = runner.scaled(load.count // 10), runner.scaled(load.count + load.count // 10)
        long = max(long, 2 * short)
        outcomes = [
            runner.measure(variant, load.command(count), load.variables, load.threads or 1)
            for count in (short, long)
        ]
        if load.records and case in unchecked:
            unchecked.remove(case)
            runner.require(variant, outcomes[1], load.records, long)
        return (runner.time(outcomes[1]) - runner.time(outcomes[0])) / (long - short)

    return runner.interleave(cases, each)


def over_bare(cost: dict[Case, Samples], variant: Variant, load: Load) -> Samples:
    return cost[variant, load] if variant is BARE else cost[variant, load] - cost[BARE, load]


def compare(
    runner: Runner, report: Report, what: str, load: Load, variants: list[Variant]
) -> dict[Variant, Samples]:
    cost = costs(runner, [(variant, load) for variant in variants])
    added = {variant: over_bare(cost, variant, load) for variant in variants}
    report.add(COSTS, what, *(added.get(variant, "") for variant in VARIANTS))
    return added


def launch(runner: Runner, report: Report) -> None:
    """a launch on an in-order immediate list"""
    added = compare(runner, report, "Kernel launch", LAUNCHES, VARIANTS)
    report.ratio("Kernel launch", added[ZESCORE], "PTI", added[PTI], 0.35)


def event(runner: Runner, report: Report) -> None:
    """the same launch with an event of the program's; no target"""
    for kind in ("counter-based", "timestamp"):
        load = replace(LAUNCHES, options=("in-order", "immediate", kind))
        compare(runner, report, f"Kernel launch, {kind} event", load, [BARE, PTI, ZESCORE])


def call(runner: Runner, report: Report) -> None:
    """a cheap host call"""
    added = compare(runner, report, "Cheap host call", CALLS, VARIANTS)
    report.ratio("Cheap host call", added[ZESCORE], "floor", added[FLOOR], 1.5)


def off(runner: Runner, report: Report) -> None:
    """a call whose class is switched off"""
    what = "Call whose class is off"
    without = {"SCOREP_LEVEL_ZERO_ENABLE": "all,~api"}
    load = replace(CALLS, count=3_000_000, records=None, variables=without)
    added = compare(runner, report, what, load, [BARE, LAYER, ZESCORE])
    report.ratio(what, added[ZESCORE], "layer", added[LAYER], 1)


def threads(runner: Runner, report: Report) -> None:
    """two threads against one"""
    variants = [BARE, FLOOR, PTI, ZESCORE]
    for what, one in [("cheap host call", CALLS), ("kernel launch", LAUNCHES)]:
        two = replace(one, threads=2)
        cost = costs(runner, [(variant, load) for variant in variants for load in (one, two)])
        for variant in variants:
            alone, paired = (over_bare(cost, variant, load) for load in (one, two))
            # Far below 2, the threads have taken turns: on a lock, or on a busy machine.
            outcome = runner.measure(variant, two.command(runner.scaled(two.count)), cores=2)
            figures = alone, paired, paired / alone, f"{outcome.cpu_ns / outcome.wall_ns:.1f}"
            report.add(THREADS, what.capitalize(), variant.value, *figures)
            if variant is ZESCORE:
                report.ratio(f"Two threads, {what}", paired, "one thread", alone, 1.15)


def function(runner: Runner, report: Report) -> None:
    """an instrumented function"""
    plain = BARE, Load("functions-plain", 3_000_000, None, threads=None)
    timer = BARE, replace(plain[1], program="functions-timer")
    traced = ZESCORE, replace(plain[1], program="functions-instrumented", records="functions")
    cost = costs(runner, [plain, timer, traced])
    ours, reads = cost[traced] - cost[plain], cost[timer] - cost[plain]
    what = "Instrumented function"
    report.target(what, f"{ours} ns", f"two timer reads: {reads} ns", ours - reads, 30, "ns more")


def mpi(runner: Runner, report: Report) -> None:
    """a call of MPI, and a message with both of its ends"""
    alone = {"OMPI_MCA_btl": "self", "OMPI_MCA_pml": "ob1", "HOME": runner.scratch}
    for what, kind, most in [
        ("MPI call", "call", 100),
        ("MPI message, blocking", "blocking", 200),
        ("MPI message, non-blocking", "non-blocking", 200),
    ]:
        load = Load("messages", 2_000_000, "calls", (kind,), threads=None, variables=alone)
        added = compare(runner, report, what, load, [BARE, ZESCORE])
        report.target(what, f"{added[ZESCORE]} ns", "nothing", added[ZESCORE], most, "ns")


def paused(runner: Runner, report: Report) -> None:
    """a launch while recording is off; no target"""
    for kind in ("none", "counter-based"):
        options, off = ("in-order", "immediate", kind), {"ZESCORE_START_PAUSED": "true"}
        load = replace(LAUNCHES, records=None, options=options, variables=off)
        what = f"Kernel launch while paused, event: {kind}"
        compare(runner, report, what, load, [BARE, FLOOR, ZESCORE])
