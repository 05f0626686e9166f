"""Launches on Intel's own driver, over the emulated card."""

import re
from collections import Counter
from itertools import product

from .report import Report, Table
from .runner import (
    BARE,
    BUILT,
    DEPS,
    NOTHING,
    PTI,
    ROOT,
    TIMING,
    ZESCORE,
    Outcome,
    Runner,
    Variables,
    Variant,
)

Kind = tuple[str, str, str]
KINDS: list[Kind] = [
    (order, kind, event)
    for order, kind, event in product(
        ("in-order", "out-of-order"),
        ("immediate", "replayed"),
        ("none", "counter-based", "plain", "timestamp"),
    )
    # The driver refuses that.
    if (order, event) != ("out-of-order", "counter-based")
]
VARIANTS = [BARE, TIMING, PTI, ZESCORE]
BATCHES, SIZE = 30, 500

COSTS = Table(
    "Nanoseconds for a launch on Intel's driver: bare, and added to that",
    ("List", "Event", "Bare", "Floor", "PTI", "zescore", "Times PTI", "Times the floor"),
)
COMMANDS = Table(
    "Kernels, stalling flushes and semaphores that the card runs for a launch",
    ("List", "Event", "Bare", "Floor", "PTI", "zescore"),
)


def run(
    runner: Runner, variant: Variant, kind: Kind, batches: int, variables: Variables = NOTHING
) -> Outcome:
    # The driver needs a newer C library than the system may have.
    folder = DEPS / "intel-driver"
    linker = [
        folder / "ld-linux-x86-64.so.2",
        "--library-path",
        f"{folder}:{DEPS}/pti:{DEPS}/sycl/lib",
    ]
    own = dict(runner.variables(variant))
    preloaded = f"{ROOT}/target/programs/libcard.so {own.pop('LD_PRELOAD', '')}"
    command = [*linker, "--preload", preloaded, BUILT / "card-launches", batches, SIZE, *kind]
    stack = {"ZE_ENABLE_ALT_DRIVERS": folder / "libze_intel_gpu.so.1", "NEO_CACHE_PERSISTENT": 0}
    runner.clear_results()
    # The card needs a core of its own, since the driver spins while it waits for the card.
    outcome = runner.run(command, {**stack, **own, **variables}, cores=2)
    runner.require(variant, outcome, "kernels", batches * SIZE)
    return outcome


def launch(runner: Runner, report: Report) -> None:
    """a launch on Intel's driver, for each kind of list and event"""
    batches = max(1, round(BATCHES * runner.scale))
    for kind in KINDS:

        def nanoseconds(variant: Variant, kind: Kind = kind) -> float:
            return float(run(runner, variant, kind, batches).stdout)

        cost = runner.interleave(VARIANTS, nanoseconds)
        floor, pti, ours = (cost[variant] - cost[BARE] for variant in VARIANTS[1:])
        name, event = ", ".join(kind[:2]), kind[2]
        report.add(COSTS, name, event, cost[BARE], floor, pti, ours, ours / pti, ours / floor)
        report.ratio(
            f"Launch, {name}, {event}", ours, "PTI", pti, 0.25 if event == "none" else 0.35
        )


def count_commands(log: str) -> Counter[str]:
    """Counts the commands in the card's log, by the first two words of each."""
    counts: Counter[str] = Counter()
    for first, second in re.findall(
        r"(?m)^card: queue \d+ at \w+: (\w+) (\w+).*(?<!skipping\))$", log
    ):
        header, flags = int(first, 16), int(second, 16)
        counts["kernels"] += header >> 16 == 0x7208
        # A PIPE_CONTROL stalls if it says so, or writes anything.
        counts["flushes"] += header >> 16 == 0x7A00 and flags & (1 << 20 | 3 << 14) != 0
        counts["semaphores"] += header >> 23 == 0x1C
    return counts


def commands(runner: Runner, report: Report) -> None:
    """the commands that the card runs for each launch; always one round"""

    def each(variant: Variant, kind: Kind) -> str:
        few, more = (
            count_commands(run(runner, variant, kind, batches, {"CARD_LOG": 1}).stderr)
            for batches in (1, 3)
        )
        names = ("kernels", "flushes", "semaphores")
        return ", ".join(f"{round((more[it] - few[it]) / (2 * SIZE), 1):g}" for it in names)

    for kind in KINDS:
        report.add(COMMANDS, ", ".join(kind[:2]), kind[2], *(each(it, kind) for it in VARIANTS))
