#!/usr/bin/env python3
"""Writes hooks/sources/mpi/src/generated/ from the prototypes in MPI's headers.

Usage: generate_mpi.py HEADER...    (MPICH's mpi_proto.h, and Open MPI's mpi.h)
"""

import re
import sys
from pathlib import Path

from bindings import write

# Score-P's groups. A function is in the first whose pattern matches its name.
GROUPS = {
    "ENV": "Init|Init_thread|Finalized?|Initialized|Abort|Session_.*|.*_thread.*|Get_library_version",
    "PERF": "Pcontrol",
    "SPAWN": ".*_port|(Lookup|Publish|Unpublish)_name|Comm_(accept|(dis)?connect|get_parent|join|spawn.*)",
    "P2P": "I?[bsrp]?send.*|I?[mp]?recv.*|I?m?probe|.*buffer.*",
    "REQUEST": "Cancel|Request_(free|get.*)|Start(all)?|Test.*|Wait.*|Parrived|Pready.*",
    "TOPO": "Cart.*|Dims_create|.*graph.*|Topo_test|I?neighbor_.*",
    "COLL": "I?(all|barrier|bcast|exscan|gather|reduce|scan|scatter)(?!oc_mem).*",
    "RMA": "Win_.*|R?(get|put|accumulate|get_accumulate)|Compare_and_swap|Fetch_and_op",
    "IO": "File_.*|Register_datarep",
    "TYPE": "Type_.*|(Un)?pack.*",
    "CG": "(Comm|Group|Intercomm|Attr|Keyval)_.*",
    "ERR": ".*err(or|handler).*",
    "EXT": "Get_(count|elements.*|processor_name)|Grequest_.*|Status_[gs]et_.*|Wti.*",
    "MISC": ".*",
}
# A function of an object's group also needs the first of these that matches.
OBJECT_GROUPS = ("CG", "IO", "RMA", "TYPE")
ASPECTS = {
    "MISC": ".*_(c2f|f2c)",
    "ERR": ".*errhandler",
    "EXT": "(Attr|Keyval)_.*|.*_(keyval|attr|name)|(Comm|Win)_[gs]et_info",
}
PATTERNS = {
    "PointToPoint": "I?[bsrp]?send.*|I?[mp]?recv.*|I?m?probe|Parrived|Pready.*",
    "Barrier": "I?barrier.*",
    "AllToAll": "I?(all(?!oc)|neighbor_|reduce_scatter).*",
    "OneToAll": "I?(bcast|scatter).*",
    "AllToOne": "I?(gather|reduce(?!_local)).*",
    "OtherCollective": "I?(ex)?scan.*",
    "OneSided": "R?(get|put|accumulate|get_accumulate)|Compare_and_swap|Fetch_and_op",
    "FileIo": "File_(i?(read|write).*|sync)",
    "None": ".*",
}


def first_match(rules: dict[str, str], name: str) -> list[str]:
    return [key for key, rule in rules.items() if re.fullmatch(rule, name, re.IGNORECASE)][:1]


def row(name: str, arguments: int) -> str:
    base = name.removeprefix("MPI_").removesuffix("_c")
    groups = first_match(GROUPS, base)
    if groups[0] in OBJECT_GROUPS:
        groups += first_match(ASPECTS, base)
    bits = " | ".join(f"group::{it}" for it in groups)
    return f'    Function::new("{name}", {arguments}, {bits}, Pattern::{first_match(PATTERNS, base)[0]}),'


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    text = "".join(Path(header).read_text() for header in sys.argv[1:])
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    # Only the standard's functions have a name for profiling. `MPI_T_` is for tools themselves.
    prototypes = re.findall(r"\w\*?\s+\*?P(MPI_(?!T_)[A-Z][a-z]\w+)\s*\(([^)]*)\)", text)
    counts = {name: 0 if it.strip() == "void" else it.count(",") + 1 for name, it in prototypes}
    rows = [row(name, counts[name]) for name in sorted(counts, key=str.lower)]
    head = "/// The functions, sorted by their names in lower case."
    table = [head, f"pub static FUNCTIONS: [Function; {len(rows)}] = [", *rows, "];"]
    write("hooks/sources/mpi", __file__, {"functions": table})


if __name__ == "__main__":
    main()
