"""The Python recipe's region, around a library that launches kernels. The argument is its path."""

import contextlib
import ctypes
import sys

zescore = ctypes.CDLL(None)


@contextlib.contextmanager
def region(name):
    zescore.SCOREP_User_RegionByNameBegin(name.encode(), 0, b"", 0)
    try:
        yield
    finally:
        zescore.SCOREP_User_RegionByNameEnd(name.encode())


library = ctypes.CDLL(sys.argv[1])
library.work()
for _ in range(3):
    with region("time step"):
        library.work()
