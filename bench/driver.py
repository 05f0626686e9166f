"""What the tools ask of the driver, which on a real one costs more than their own work."""

import json
from collections import Counter
from dataclasses import dataclass, replace

from .card import KINDS
from .report import Report, Table
from .runner import BARE, PTI, ZESCORE, Runner, Variant
from .samples import Samples
from .steady import LAUNCHES, Load

SHORT, LONG = 1000, 4000

COUNTS = Table(
    "Driver calls and device commands added for each launch",
    (
        "List",
        "Event",
        "PTI calls",
        "zescore calls",
        "PTI commands",
        "zescore commands",
        "zescore's calls",
    ),
)


@dataclass(frozen=True)
class Demand:
    calls: Counter[str]
    commands: int

    def __sub__(self, other: "Demand") -> "Demand":
        calls = self.calls.copy()
        calls.subtract(other.calls)
        return Demand(calls, self.commands - other.commands)


def demand(runner: Runner, variant: Variant, load: Load, count: int) -> Demand:
    """Commands are counted as they run, so that a replay counts each time."""
    counts, log = runner.scratch / "counts", runner.scratch / "log"
    for file in (counts, log):
        file.unlink(missing_ok=True)
    files = {"ZESCORE_SOFT_COUNTS": counts, "ZESCORE_SOFT_LOG": log}
    runner.require(variant, runner.measure(variant, load.command(count), files), "kernels", count)
    # A key with a colon counts some of the same calls again.
    calls = {name: n for name, n in json.loads(counts.read_text()).items() if ":" not in name}
    return Demand(Counter(calls), len(log.read_text().splitlines()))


def each(count: int) -> float:
    """For each launch. Adding 0 takes the sign off a zero."""
    return round(count / (LONG - SHORT), 2) + 0.0


def counts(runner: Runner, report: Report) -> None:
    """driver calls and commands for each kind of list and event; always one round"""
    without_event = 0
    for order, kind, event in KINDS:
        load = replace(LAUNCHES, options=(order, kind, event))
        bare, pti, ours = (
            demand(runner, variant, load, LONG) - demand(runner, variant, load, SHORT)
            for variant in (BARE, PTI, ZESCORE)
        )
        pti, ours = pti - bare, ours - bare
        totals = pti.calls.total(), ours.calls.total(), pti.commands, ours.commands
        named = [f"{each(n):g} `{name}`" for name, n in ours.calls.most_common() if each(n)]
        figures = (f"{each(total):g}" for total in totals)
        report.add(COUNTS, f"{order}, {kind}", event, *figures, ", ".join(named))
        if event == "none":
            without_event += ours.commands
    added = Samples.of([without_event])
    report.target(
        "Commands added to launches without an event", str(without_event), "", added, 0, "in all"
    )
