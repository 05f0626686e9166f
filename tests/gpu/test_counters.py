"""Hardware counters on a real GPU."""

import json
import unittest

from runs import WORK, measure, run

GIB = 1 << 30
READ = "dram__bytes_read.sum"
PRESETS = ("overview", "memory", "compute", "tensor")


class Counters(unittest.TestCase):
    def assert_a_gibibyte(self, count: float) -> None:
        print(f"{count / GIB - 1:+.3%}", end=" ")
        self.assertAlmostEqual(count / GIB, 1, delta=0.02)

    def test_the_metrics_are_listed(self) -> None:
        device = json.loads(run("zescore", "metrics", "--json").stdout)["devices"][0]
        self.assertIsNone(device["obstacle"])
        self.assertIn(device["properties"]["Chip"], device["properties"]["Chips that CUPTI knows"])
        self.assertIn(".sum.per_second", run("zescore", "metrics", "dram__bytes_read").stdout)

    def test_bytes_of_a_kernel(self) -> None:
        results = measure("--counters", READ, WORK, "read")
        (kernel,) = results.named("read_all")
        self.assert_a_gibibyte(results.total(READ, kernel.start, kernel.end))

    def test_a_list_of_several_passes(self) -> None:
        # The kernel adds to a total that the program checks, so each pass has to start afresh.
        wanted = ",".join([*PRESETS, "sm__throughput"])
        results = measure("--counters", wanted, WORK, "read")
        print(results.report["notices"], end=" ")
        self.assertRegex(results.stderr, r"need \d+ passes")
        (kernel,) = results.named("read_all")
        self.assert_a_gibibyte(results.total(READ, kernel.start, kernel.end))

    def test_each_kernel_gets_its_own_values_and_a_capture_survives(self) -> None:
        results = measure("--counters", "sm__warps_launched", WORK, "streams")
        self.assertEqual(results.kernels(), dict(results.printed))
        self.assertEqual(results.report["losses"], [])
        for name, warps in (("spin", 1), ("add", 32)):
            for kernel in results.named(name):
                self.assertEqual(
                    results.total("sm__warps_launched.sum", kernel.end, kernel.end), warps
                )

    def test_bytes_summed_over_samples(self) -> None:
        options = ("--sample-counters", "memory", "--sample-interval", "100us")
        results = measure(*options, "--sample-buffer", "64M", WORK, "read")
        (kernel,) = results.named("read_all")
        self.assert_a_gibibyte(results.total(READ, 0, 1 << 64))
        # On one time axis: they lie within an interval of the kernel.
        self.assert_a_gibibyte(results.total(READ, kernel.start, kernel.end + 100_000))

    def test_each_preset_can_be_sampled(self) -> None:
        for preset, mode in zip(PRESETS, ("streams", "threads", "streams", "streams"), strict=True):
            results = measure("--sample-counters", preset, WORK, mode)
            self.assertEqual(results.kernels(), dict(results.printed))
            self.assertEqual(results.report["notices"], [])
            self.assertTrue(any("__" in name and value > 0 for _, name, value in results.values))

    def test_a_list_that_cannot_be_sampled_leaves_the_timeline(self) -> None:
        results = measure("--sample-counters", "sm_counters", WORK, "streams")
        self.assertEqual(results.kernels(), dict(results.printed))
        self.assertEqual(results.stderr.count("no hardware counters"), 1, results.stderr)
