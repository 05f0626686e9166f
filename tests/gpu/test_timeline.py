"""The timeline on a real GPU."""

import os
import signal
import subprocess
import time
import unittest
from collections import Counter

from runs import RANGES, TRAIN, WORK, Results, fresh_directory, measure, printed, run


class Timeline(unittest.TestCase):
    def assert_counts_agree(self, results: Results) -> None:
        print(results.operations, end=" ")
        self.assertEqual(results.kernels(), dict(results.printed))
        self.assertEqual((results.report["losses"], results.report["notices"]), ([], []))

    def test_streams_and_a_graph(self) -> None:
        results = measure(WORK, "streams")
        self.assert_counts_agree(results)
        self.assertEqual(results.operations["recorded"], 50)
        self.assertEqual(len(results.named("graph replay")), 5)

    def test_a_default_stream_for_each_thread(self) -> None:
        for mode, operations in (("streams", 50), ("threads", 20_001)):
            results = measure(f"{WORK}-per-thread", mode)
            self.assert_counts_agree(results)
            self.assertEqual(results.operations["recorded"], operations)

    def test_the_doctor_finds_all_well(self) -> None:
        verdict = run("zescore", "doctor").stdout
        print(verdict, end=" ")
        self.assertIn("CUDA stream: 8 of 8 commands timed", verdict)
        self.assertRegex(verdict, r"ok +Device 0, counters")

    def test_threads_a_reset_and_work_that_nobody_waits_for(self) -> None:
        self.assert_counts_agree(measure(WORK, "threads"))

    def test_large_graphs_back_to_back(self) -> None:
        results = measure(WORK, "graphs")
        self.assert_counts_agree(results)
        self.assertEqual([len(graph["nodes"]) for graph in results.report["graphs"]], [2000])
        self.assertEqual(len(results.named("graph replay")), 20)

    def test_times_agree_with_events(self) -> None:
        results = measure(WORK, "timed")
        spins = results.named("spin")[1:]
        for spin, (_, seconds) in zip(spins, results.printed, strict=True):
            ratio = (spin.end - spin.start) / 1e9 / seconds
            print(f"{seconds * 1e3:.3f} ms: {ratio - 1:+.3%}", end="; ")
            self.assertAlmostEqual(ratio, 1, delta=0.02)

    def test_work_that_was_waited_for_survives_a_kill(self) -> None:
        for how in ("stream", "event", "device", "copy"):
            with self.subTest(how):
                directory = fresh_directory()
                command = ["zescore", "run", "--trace", "-o", directory, WORK, "dies", how]
                self.assertEqual(subprocess.run(command, check=False).returncode, -signal.SIGKILL)
                results = Results(directory)
                self.assertEqual((results.kernels(), results.operations["lost"]), ({"spin": 50}, 0))

    def test_a_killed_run_has_all_that_ended_a_second_before(self) -> None:
        directory = fresh_directory()
        command = ["zescore", "run", "--trace", "-o", directory, WORK, "backlog"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as launcher:
            assert launcher.stdout
            finished = printed(launcher.stdout.readline().decode())
            time.sleep(1)
            os.killpg(launcher.pid, signal.SIGKILL)
        # The driver takes a while to let a killed process go.
        time.sleep(2)
        run("zescore", "finalize", directory)
        results = Results(directory)
        self.assertEqual(results.kernels(), dict(finished))
        self.assertEqual((results.report["complete"], results.operations["lost"]), (False, 1))
        in_flight = results.report["processes"][0]["in_flight"]
        self.assertEqual([work["name"] for work in in_flight], ["stuck()"])


class PyTorch(unittest.TestCase):
    def test_counts_agree_with_its_own_profiler(self) -> None:
        results = measure(*TRAIN)
        ours = {
            "kernels": results.kernels().total(),
            "Memcpy": sum(visit.name.startswith("copy ") for visit in results.visits),
            "Memset": len(results.named("memory fill")),
        }
        print(ours, results.operations, end=" ")
        theirs = dict(printed(run(*TRAIN, "profiled").stdout))
        self.assertEqual(results.operations["late"], 0)
        self.assertEqual(ours, {kind: theirs.get(kind, 0) for kind in ours})
        self.assertEqual((results.report["losses"], results.report["notices"]), ([], []))

    def test_kernels_lie_under_its_ranges_between_start_and_stop(self) -> None:
        paths = measure("--start-paused", *RANGES).report["call_paths"]
        found: Counter[tuple[str, ...]] = Counter()
        for kernel in (row for row in paths if row["kind"] == "kernel"):
            row, ranges = kernel, []
            while row["parent"] is not None:
                row = paths[row["parent"]]
                ranges += [row["name"]] if row["kind"] == "region" else []
            found[tuple(reversed(ranges))] += kernel["count"]
        self.assertEqual(found, {("step", "scale"): 3, ("step", "shift"): 6})

    def test_its_profiler_works_under_zescore(self) -> None:
        done = run("zescore", "run", "-o", fresh_directory(), *TRAIN, "profiled-cuda")
        self.assertGreater(dict(printed(done.stdout))["kernels"], 10_000)
        self.assertEqual(done.stderr.count("another tool in the process"), 1, done.stderr)

    def test_its_profiler_may_start_late(self) -> None:
        done = run("zescore", "run", "-o", fresh_directory(), *TRAIN, "late", "profiled-cuda")
        self.assertGreater(dict(printed(done.stdout))["kernels"], 10_000)
        self.assertEqual(done.stderr.count("only for a while"), 1, done.stderr)
