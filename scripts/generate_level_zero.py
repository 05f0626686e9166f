#!/usr/bin/env python3
"""Writes hooks/bindings/level-zero-sys/src/generated/ from the official Level Zero headers.

Usage: generate_level_zero.py DIRECTORY_OF_ze_api.h    (needs pycparser and cc)
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from c_declarations import Headers, parameters, record, rust_type, write_rust
from pycparser import c_ast

HEADERS = (
    "ze_ddi.h",
    "zer_ddi.h",
    "zet_ddi.h",
    "layers/zel_tracing_ddi.h",
    "layers/zel_tracing_register_cb.h",
)
OUTPUT = Path(__file__).resolve().parent.parent / "hooks/bindings/level-zero-sys/src/generated"
# Callbacks are registered by name with one signature, so their own types are not needed.
UNUSED = re.compile(r"Cb_t$|_callbacks_t$|_dditable_driver_t$|^ze_handle_t$")
ARGUMENTS = re.compile(r"(?<!_cb)_params_t$")
# Of the tools API, only these and the types that they name.
METRICS = re.compile(
    r"zet_(context|command_list|device_exp|metric(_group(_exp)?|_streamer|_query(_pool)?)?)"
    r"_dditable_t|zet_metric_(global_timestamps_resolution_exp|group_sampling_type_flag)_t"
)


def constants(headers: Headers) -> Iterator[str]:
    for name, value in headers.macros.items():
        if name.startswith("ZE_") and value.startswith('"'):
            yield f"pub const {name}: &CStr = c{value};"
        elif name.startswith("ZE_") and value.isdigit():
            yield f"pub const {name}: usize = {value};"


def arguments(name: str, node: c_ast.Struct) -> str:
    """A callback's parameters, each of which points at an argument of the traced call."""
    fields = (
        f"{field.name}: {rust_type(field.type).split(maxsplit=1)[1]}"
        for field in node.decls or ()
        if field.name != "dummy"
    )
    return f"arguments! {{ {name} {{ {', '.join(fields)} }} }}"


def declarations(headers: Headers) -> Iterator[tuple[str, str]]:
    """Each type's name with a line of Rust that belongs to it."""
    for typedef in headers.typedefs():
        name, inner = typedef.name, getattr(typedef.type, "type", None)
        if UNUSED.search(name):
            continue
        if name in ("zel_pfnTracerSetPrologues_t", "zel_pfnTracerSetEpilogues_t"):
            yield name, f"pub type {name} = *const c_void;"
        elif isinstance(inner, c_ast.Enum):
            yield name, f"pub type {name} = u32;"
            for member, value in headers.enumerators(inner):
                if not member.endswith("_FORCE_UINT32"):
                    yield name, f"pub const {member}: {name} = {value:#x};"
        elif isinstance(inner, (c_ast.Struct, c_ast.Union)):
            if ARGUMENTS.search(name):
                yield name, arguments(name, inner)
            elif inner.decls is not None:
                yield name, record(name, inner)
        elif isinstance(getattr(inner, "type", None), c_ast.Struct):
            yield name, f"handle!({name});"
        else:
            yield name, f"pub type {name} = {rust_type(typedef.type)};"


def metrics(tools: list[tuple[str, str]]) -> Iterator[str]:
    """The lines of the tools API that reading metrics takes."""
    needed: set[str] = set()
    found = {name for name, _ in tools if METRICS.fullmatch(name)}
    while found - needed:
        needed |= found
        text = " ".join(line for name, line in tools if name in needed)
        found = set(re.findall(r"\bzet_\w+", text))
    return (line for name, line in tools if name in needed)


def calls(headers: Headers) -> Iterator[str]:
    """The table of traceable calls, in the order of the header."""
    typedefs = {typedef.name: typedef for typedef in headers.typedefs()}
    known = {function.name for function in headers.functions()}
    yield "/// Hands `$apply!` every traceable call as `name: parameters, registrar;`."
    yield "#[macro_export]"
    yield "macro_rules! traceable_calls { ($apply:ident) => { $apply! {"
    for function in headers.functions():
        match = re.fullmatch(r"zelTracer(\w+)RegisterCallback", function.name)
        if match:
            callback = typedefs[parameters(function.type)[2][1]]
            params = parameters(callback.type.type)[0][1].removeprefix("*mut ")
            name = params.split("_")[0] + match[1]
            if name not in known:
                sys.exit(f"{function.name} registers {name}, which no header declares")
            yield f'    {name}: {params}, c"{function.name}";'
    yield "} } }"


def tables(headers: Headers) -> Iterator[str]:
    """The tables of functions that the loader has each layer fill in."""
    typedefs = {typedef.name: typedef for typedef in headers.typedefs()}
    yield "/// Hands `$apply!` every table of functions as `getter: function function ...;`."
    yield "#[macro_export]"
    yield "macro_rules! function_tables { ($apply:ident) => { $apply! {"
    for function in headers.functions():
        if re.fullmatch(r"zer?Get\w+ProcAddrTable", function.name):
            table = typedefs[parameters(function.type)[1][1].removeprefix("*mut ")]
            types = (rust_type(field.type) for field in table.type.type.decls)
            names = (name.replace("_pfn", "").removesuffix("_t") for name in types)
            yield f"    {function.name}: {' '.join(names)};"
    yield "} } }"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    headers = Headers(Path(sys.argv[1]), HEADERS)
    files: dict[str, list[str]] = {"api": list(constants(headers)), "ddi": [], "params": []}
    tools: list[tuple[str, str]] = []
    for name, line in declarations(headers):
        if name.startswith("zet_"):
            tools.append((name, line))
        elif re.search(r"_pfn|_dditable_t$", name):
            files["ddi"].append(line)
        elif ARGUMENTS.search(name):
            files["params"].append(line)
        else:
            files["api"].append(line)
    files["metrics"] = list(metrics(tools))
    files["calls"] = [*calls(headers), *tables(headers)]
    for stem, lines in files.items():
        write_rust(OUTPUT / f"{stem}.rs", "scripts/generate_level_zero.py", lines)


if __name__ == "__main__":
    main()
