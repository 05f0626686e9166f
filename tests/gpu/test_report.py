"""Resources, errors and energy on a real GPU."""

import unittest

from runs import BUILT, measure

RESOURCES = str(BUILT / "resources")


class Report(unittest.TestCase):
    def test_resources_and_errors_are_those_that_cuda_tells_the_program(self) -> None:
        results = measure(RESOURCES, "0")
        report, told = results.report, dict(results.printed)
        del told["joules"]
        found = {
            f"{kernel['short_name']}_{key}": kernel[key]
            for kernel in report["kernels"]
            for key in ("registers", "private_bytes", "local_bytes")
        }
        print(found, end=" ")
        self.assertEqual(found, told)
        self.assertGreater(told["lookup_private_bytes"], 0)
        for kernel in report["kernels"]:
            self.assertRegex(kernel["file"], r"resources\.cu$")
        failed = {call["name"]: call["errors"] for call in report["calls"] if call["failed"]}
        self.assertEqual(failed["cudaMalloc"], [{"code": "CUDA_ERROR_OUT_OF_MEMORY", "count": 1}])
        self.assertEqual(report["placements"][0]["peak_bytes"], 1 << 20)

    def test_energy_is_that_of_the_cards_own_counter(self) -> None:
        results = measure("--energy", RESOURCES, "15")
        [row], joules = results.report["energy"], dict(results.printed)["joules"]
        print(row, joules, end=" ")
        self.assertAlmostEqual(row["joules"] / joules, 1, delta=0.02)
        self.assertGreater(row["mean_megahertz"], 100)
