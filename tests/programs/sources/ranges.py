"""Launches ten kernels from a plug-in in each of several ranges.

Usage: ranges.py PLUGIN itt|nvtx|pauses
"""

import ctypes
import sys
import time

import ittapi
import nvtx

work = ctypes.CDLL(sys.argv[1]).work
if sys.argv[2] == "pauses":
    work()
    time.sleep(0.5)
    ittapi.resume()
    work()
    ittapi.pause()
    work()
    time.sleep(0.5)
    ittapi.resume()
    work()
else:
    named = ittapi.task if sys.argv[2] == "itt" else nvtx.annotate
    with named("outer"):
        for _ in range(2):
            with named("<stép>", domain="solver"):
                work()
    work()
