#!/usr/bin/env python3
"""Writes hooks/bindings/cupti-sys/src/generated/ from the official headers of CUPTI and the CUDA driver.

Usage: generate_cupti.py OLD_INCLUDE NEW_INCLUDE    (needs pycparser and cc)

Each folder has cuda.h and CUPTI's headers. Types come from the old ones, those of CUDA 12.6, since
a newer library takes older structs but not the reverse. The table of calls comes from the new ones.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from c_declarations import Headers, identifier, parameters, record, rust_type, write_rust
from pycparser import c_ast

OUTPUT = Path(__file__).resolve().parent.parent / "hooks/bindings/cupti-sys/src/generated"
HEADERS = (
    "cupti_activity.h cupti_pmsampling.h cupti_profiler_host.h cupti_range_profiler.h "
    "cupti_target.h cupti_version.h"
)
ABSENT = ("builtin_types.h", "cuda_stdint.h", "string", "string.h")
TABLES = {
    "DriverFunctions": r"cu(Init|DriverGetVersion|DeviceGet(Count|Name|Uuid|Attribute)"
    r"|StreamGet(Flags|Priority)|DevicePrimaryCtx(Retain|Release_v2)|Ctx(SetCurrent|Synchronize)"
    r"|MemAlloc_v2|MemsetD8Async)",
    "CuptiFunctions": r"cupti(Get(Version|ResultString|CallbackName|(Context|Device)Id|StreamIdEx)"
    r"|Subscribe|Unsubscribe|EnableCallback|DeviceGetChipName"
    r"|Activity(Enable|Disable|FlushAll|Register\w+|GetNextRecord|GetNumDroppedRecords)"
    r"|Profiler(Initialize|DeviceSupported|GetCounterAvailability|Host(?!GetRange|GetMax)\w+)"
    r"|RangeProfiler(?!CounterDataGet)\w+|PmSampling\w+)",
}
# Each record is the oldest that has all we read. Later ones only add to its end.
TYPES = (
    "CUpti_ActivityKernel5 CUpti_ActivityMemcpy4 CUpti_ActivityMemcpyPtoP3 CUpti_ActivityMemset3 "
    "CUpti_ActivityMemcpyKind CUpti_CallbackData CUpti_ResourceData CUpti_StateData "
    "CUpti_CallbackIdResource CUpti_CallbackIdState CUpti_ActivityFlag CUstream_flags"
)
# Of these long enums, only the matching members are needed.
MEMBERS = {
    "CUresult": r"SUCCESS|NO_DEVICE|CAPTURE_(INVALIDATED|UNJOINED)",
    "CUdevice_attribute": r"PCI_\w+_ID|MULTIPROCESSOR_COUNT|ATTRIBUTE_CLOCK_RATE",
    "CUpti_ActivityKind": r"KIND_(CONCURRENT_KERNEL|MEMCPY2?|MEMSET)$",
    "CUpti_ActivityFlag": r"FLUSH_FORCED",
    "CUptiResult": r"SUCCESS|PRIVILEGES|SUBSCRIBERS|BUSY|DEVICE_NOT_SUPPORTED|ERROR_NOT_",
}


def parse(include: Path) -> Headers:
    with tempfile.TemporaryDirectory() as folder:
        for entry in include.iterdir():
            if entry.name not in ABSENT:
                Path(folder, entry.name).symlink_to(entry.resolve())
        for name in ABSENT:
            Path(folder, name).touch()
        return Headers(Path(folder), HEADERS.split())


def flatten(node: c_ast.Struct | c_ast.Union) -> None:
    """Inlines nested structs and unions. Of the unions that we meet, the first member is enough."""
    members = []
    for member in node.decls:
        inner = member.type if member.name is None else getattr(member.type, "type", None)
        if isinstance(inner, (c_ast.Struct, c_ast.Union)) and inner.decls:
            if isinstance(inner, c_ast.Union):
                del inner.decls[1:]
            flatten(inner)
            members += inner.decls
        else:
            members.append(member)
    node.decls = members


def declare(headers: Headers, name: str, node: c_ast.Node) -> Iterator[str]:
    inner = getattr(node, "type", None)
    if isinstance(inner, c_ast.Enum):
        yield f"pub type {name} = u32;"
        for member, value in headers.enumerators(inner):
            if "FORCE_INT" not in member and re.search(MEMBERS.get(name, ""), member):
                yield f"pub const {member}: {name} = {value};"
    elif isinstance(inner, c_ast.Struct) and inner.decls:
        flatten(inner)
        yield record(name, inner)
        if inner.decls[0].name == "structSize":
            yield f"sized!({name}, {identifier(inner.decls[-1].name)});"
    elif isinstance(inner, c_ast.Struct):
        yield f"pub type {name} = c_void;"
    elif isinstance(getattr(inner, "type", None), c_ast.Struct):
        yield f"pub type {name} = *mut c_void;"
    else:
        yield f"pub type {name} = {rust_type(node)};"


def api(headers: Headers) -> Iterator[str]:
    """The functions, and all types that they and `TYPES` need."""
    lines = []
    for table, pattern in TABLES.items():
        lines.append(f"functions! {{ {table}:")
        for function in headers.functions():
            if re.fullmatch(pattern, function.name):
                listed = ", ".join(type_ for _, type_ in parameters(function.type))
                lines.append(f"    {function.name}({listed}) -> {rust_type(function.type.type)};")
        lines.append("}")
    typedefs = {typedef.name: typedef.type for typedef in headers.typedefs()}
    declared: dict[str, list[str]] = {}
    needed = re.findall(r"\w+", " ".join([TYPES, *lines]))
    while needed:
        name = needed.pop()
        if name in typedefs and name not in declared:
            declared[name] = list(declare(headers, name, typedefs[name]))
            needed += re.findall(r"\w+", " ".join(declared[name]))
    for name in typedefs:
        yield from declared.get(name, ())
    yield from lines


def streams(include: Path) -> Iterator[str]:
    """Where the calls that submit work have their stream, as the C compiler lays them out."""
    meta = (include / "generated_cuda_meta.h").read_text()
    structs = re.findall(
        r"typedef struct (cu(?:Mem(?:cpy|set)|(?:Graph)?Launch)\w*)_params_st {(.*?)}",
        meta,
        re.DOTALL,
    )
    found = ((call, re.search(r"CUstream (\w+);", members)) for call, members in sorted(structs))
    places = [(call, f"{call}_params", stream[1]) for call, stream in found if stream]
    places.append(("CUlaunchConfig", "CUlaunchConfig", "hStream"))
    prints = "".join(f'printf("{c} %zu\\n", offsetof({t}, {m}));' for c, t, m in places)
    # The header also has calls from before CUDA 3.2, whose types cuda.h no longer declares.
    source = '#include <stddef.h>\n#include <stdio.h>\n#include "cuda.h"\n'
    source += re.sub(r"\bCU\w+_v1\b", "unsigned", meta)
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-w", "-xc", f"-I{include}", "-o", f"{folder}/offsets", "-"]
        subprocess.run(command, input=f"{source}int main() {{{prints}}}", text=True, check=True)
        output = subprocess.check_output([f"{folder}/offsets"], text=True)
    *calls, (_, in_config) = (line.split() for line in output.splitlines())
    yield "/// The offset of the stream in a `CUlaunchConfig`."
    yield f"pub const STREAM_IN_LAUNCH_CONFIG: usize = {in_config};"
    yield "/// The calls that submit work to a stream, each with its offset among the arguments."
    yield "pub const STREAM_ARGUMENTS: &[(&str, usize)] = &["
    yield from (f'    ("{call}", {offset}),' for call, offset in calls)
    yield "];"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    origin = "scripts/generate_cupti.py"
    write_rust(OUTPUT / "api.rs", origin, list(api(parse(Path(sys.argv[1])))))
    write_rust(OUTPUT / "streams.rs", origin, list(streams(Path(sys.argv[2]))))


if __name__ == "__main__":
    main()
