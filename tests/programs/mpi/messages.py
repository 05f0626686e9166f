"""Swaps messages between neighbours with mpi4py. Like messages.c, it lists them in `sent.R`."""

import pickle
from pathlib import Path

from mpi4py import MPI

world = MPI.COMM_WORLD
peer = world.rank ^ 1
world.Sendrecv(bytes(24), peer, 1, bytearray(100), MPI.ANY_SOURCE, 1)
request = world.isend("text", peer, 2)
assert world.recv(source=peer, tag=2) == "text"
request.wait()
pickled = len(pickle.dumps("text", MPI.pickle.PROTOCOL))
Path(f"sent.{world.rank}").write_text(f"{peer} 1 24\n{peer} 2 {pickled}\n")
