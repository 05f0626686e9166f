#!/usr/bin/env python3
"""Writes hooks/bindings/cupti-sys/src/generated/ from the headers of CUPTI and the CUDA driver.

Usage: generate_cupti.py OLD_INCLUDE NEW_INCLUDE    (needs bindgen)

Each folder has cuda.h and CUPTI's headers. Types come from the old ones, those of CUDA 12.6, since
a newer library takes older structs but not the reverse. The table of calls comes from the new ones.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from bindings import bindgen, includes, members, write

HEADERS = (
    "cupti_activity.h cupti_pmsampling.h cupti_profiler_host.h cupti_range_profiler.h "
    "cupti_target.h cupti_version.h"
)
TABLES = {
    "DriverFunctions": r"cu(Init|DriverGetVersion|DeviceGet(Count|Name|Uuid|Attribute)"
    r"|StreamGet(Flags|Priority)|DevicePrimaryCtx(Retain|Release_v2)|Ctx(SetCurrent|Synchronize)"
    r"|MemAlloc_v2|MemsetD8Async|(Func|Kernel)GetAttribute)",
    "CuptiFunctions": r"cupti(Get(Version|ResultString|CallbackName|(Context|Device)Id|StreamIdEx)"
    r"|Subscribe|Unsubscribe|EnableCallback|DeviceGetChipName"
    r"|Activity(Enable|Disable|FlushAll|Register\w+|GetNextRecord|GetNumDroppedRecords)"
    r"|Profiler(Initialize|DeviceSupported|GetCounterAvailability|Host\w+)"
    r"|RangeProfiler\w+|PmSampling\w+)",
}
UNUSED = r"cupti(ProfilerHostGet(Range|Max)|RangeProfilerCounterDataGet)\w+"
# Each record is the oldest that has all we read. Later ones only add to its end.
TYPES = (
    r"CUpti_(Activity(Kernel5|Memcpy4|MemcpyPtoP3|Memset3|MemcpyKind|Flag)"
    r"|(Callback|Resource|State)Data|CallbackId(Resource|State))|CUstream_flags"
)
# This byte has bit fields that we do not read, and they would bring many accessors.
CACHE_CONFIG = "CUpti_ActivityKernel5__bindgen_ty_1"


def api(include: Path) -> Iterator[str]:
    options = [f"--allowlist-function={pattern}" for pattern in TABLES.values()]
    options += [f"--blocklist-function={UNUSED}", f"--allowlist-type={TYPES}"]
    options += [f"--blocklist-type={CACHE_CONFIG}.*", f"--raw-line=pub type {CACHE_CONFIG} = u8;"]
    items = bindgen(include, includes(HEADERS), *options, absent=["builtin_types.h", "string"])
    yield from (item for item in items if not item.startswith("unsafe extern"))
    for name, fields in members(items, "struct").items():
        if fields[0][0] == "structSize":
            yield f"sized!({name}, {fields[-1][0]});"
    for table, pattern in TABLES.items():
        yield f"functions! {{ {table}:"
        found = (re.search(rf"pub fn ({pattern}\(.*;)", item) for item in items)
        yield from (f"    {function[1]}" for function in found if function)
        yield "}"


def streams(include: Path) -> Iterator[str]:
    """Gives where the calls that submit work have their stream, by bindgen's layout tests."""
    # The header also has calls from before CUDA 3.2, whose types cuda.h no longer declares.
    meta = re.sub(r"\bCU\w+_v1\b", "unsigned", (include / "generated_cuda_meta.h").read_text())
    wanted = "--allowlist-type=cu(Mem(cpy|set)|(Graph)?Launch).*_params_st"
    items = bindgen(include, includes("cuda.h") + meta, wanted)
    offsets = dict(re.findall(r"offset_of!\((\w+, \w+)\) - (\d+)usize", "".join(items)))
    yield "/// The offset of the stream in a `CUlaunchConfig`."
    yield f"pub const STREAM_IN_LAUNCH_CONFIG: usize = {offsets['CUlaunchConfig_st, hStream']};"
    yield "/// The calls that submit work to a stream, each with its offset among the arguments."
    yield "pub const STREAM_ARGUMENTS: &[(&str, usize)] = &["
    structs = members(items, "struct")
    for call in sorted(it.removesuffix("_params_st") for it in structs if it.startswith("cu")):
        for field, type_ in structs[f"{call}_params_st"]:
            if type_ == "CUstream":
                yield f'    ("{call}", {offsets[f"{call}_params_st, {field}"]}),'
    yield "];"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    files = {"api": api(Path(sys.argv[1])), "streams": streams(Path(sys.argv[2]))}
    write("hooks/bindings/cupti-sys", __file__, files)


if __name__ == "__main__":
    main()
