"""Measures zescore's overhead beside that of other tracers, and prints Markdown tables."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from . import card, driver, finalizer, steady, whole
from .report import Report
from .runner import BUILT, ROOT, Failure, Runner

Row = Callable[[Runner, Report], None]
ROWS: dict[str, Row] = {
    row.__name__: row
    for row in (
        card.launch,
        card.commands,
        steady.call,
        steady.off,
        steady.threads,
        steady.function,
        steady.mpi,
        steady.paused,
        whole.sycl,
        finalizer.finalize,
        whole.start,
        whole.memory,
        driver.counts,
    )
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:10}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="the rows to measure; default: all")
    add("--rounds", type=int, default=9, help="how often each figure is taken; default: 9")
    add("--scale", type=float, default=1, help="multiplies the length of the runs")
    add("--product", type=Path, default=ROOT / "target/release", help="the folder of zescore")
    add("--wall", action="store_true", help="take wall time in place of processor time")
    add("--verbose", action="store_true", help="print the command line of every run")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}; choose from {', '.join(ROWS)}")
    if arguments.rounds < 1 or not arguments.scale > 0:
        parser.error("--rounds and --scale must be positive")
    if not (BUILT / "stopwatch").exists():
        parser.error("the programs are not built; run `make bench`")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    report, status = Report(), 0
    # Not in /tmp, which may be memory: the journals' writes belong to the cost.
    with tempfile.TemporaryDirectory(dir=BUILT) as scratch:
        runner = Runner(
            product=arguments.product.resolve(),
            scratch=Path(scratch),
            rounds=arguments.rounds,
            scale=arguments.scale,
            wall=arguments.wall,
            verbose=arguments.verbose,
        )
        for name in arguments.rows or ROWS:
            began = time.monotonic()
            try:
                ROWS[name](runner, report)
                print(f"bench: {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
            except Failure as failure:
                print(f"bench: {name} failed: {failure}", file=sys.stderr)
                status = 1
    print(report, end="")
    return status


if __name__ == "__main__":
    sys.exit(main())
