"""What one more launch, call or function costs in a run that is under way."""

from dataclasses import dataclass, field, replace

from .report import Report, Table
from .runner import BARE, BUILT, DEPS, FLOOR, LAYER, PTI, ZESCORE, Runner, Variables, Variant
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
    # The command line that starts two ranks of the program, if it has ranks.
    launcher: tuple[object, ...] = ()

    def command(self, count: int) -> list[object]:
        threads = [self.threads] if self.threads else []
        return [*self.launcher, BUILT / self.program, count, *threads, *self.options]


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
        cores = 2 if load.launcher else load.threads or 1
        outcomes = [
            runner.measure(variant, load.command(count), load.variables, cores)
            for count in (short, long)
        ]
        if load.records and case in unchecked:
            unchecked.remove(case)
            runner.require(variant, outcomes[1], load.records, long)
        # Ranks time themselves, since each writes its results when it ends.
        times = [int(it.stdout) if load.launcher else runner.time(it) for it in outcomes]
        return (times[1] - times[0]) / (long - short)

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
    """a call of MPI, the latency of a message, and the work for both of its ends"""
    open_mpi = {"OMPI_MCA_btl": "self,sm", "OMPI_MCA_pml": "ob1", "HOME": runner.scratch}
    call = Load("messages", 2_000_000, "calls", ("call",), threads=None, variables=open_mpi)
    added = compare(runner, report, "MPI call", call, [BARE, ZESCORE])[ZESCORE]
    report.target("MPI call", f"{added} ns", "nothing", added, 100, "ns")

    what = "MPI message, latency between two ranks"
    mpirun = (DEPS / "openmpi/bin/mpirun", "--allow-run-as-root", "-n", 2, "--bind-to", "core")
    ping_pong = replace(call, options=("ping-pong",), launcher=mpirun)
    added = compare(runner, report, what, ping_pong, [BARE, ZESCORE])[ZESCORE]
    report.target(what, f"{added} ns", "nothing", added, 200, "ns")

    for kind in ("blocking", "non-blocking"):
        load = replace(call, options=(kind,))
        compare(runner, report, f"MPI message, both ends, {kind}", load, [BARE, ZESCORE])


def paused(runner: Runner, report: Report) -> None:
    """a launch while recording is off; no target"""
    for kind in ("none", "counter-based"):
        options, off = ("in-order", "immediate", kind), {"ZESCORE_START_PAUSED": "true"}
        load = replace(LAUNCHES, records=None, options=options, variables=off)
        what = f"Kernel launch while paused, event: {kind}"
        compare(runner, report, what, load, [BARE, FLOOR, ZESCORE])
