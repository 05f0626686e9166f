#!/usr/bin/env python3
"""Writes hooks/bindings/level-zero-sys/src/generated/ from the official Level Zero headers.

Usage: generate_level_zero.py DIRECTORY_OF_ze_api.h    (needs bindgen)
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from bindings import bindgen, includes, members, write

HEADERS = "ze_ddi.h zer_ddi.h zes_ddi.h zet_ddi.h layers/zel_tracing_ddi.h layers/zel_tracing_register_cb.h"
# Of the tools API, only these and the types that they name are declared.
METRICS = (
    r"zet_(context|command_list|device_exp|metric(_group(_exp)?|_streamer|_query(_pool)?)?)"
    r"_dditable_t|zet_metric_(global_timestamps_resolution_exp|group_sampling_type_flag)_t"
)
# Of Sysman, likewise.
SYSMAN = r"zes_(global|driver(_exp)?|device|power|frequency)_dditable_t"
# Callbacks are registered by name with one signature, so their own types are not needed.
UNUSED = r".*(Cb|_callbacks|_dditable_driver)_t|_?ze_handle_t|zel_pfnTracerSet(Pro|Epi)logues_t"


def declarations(items: list[str]) -> Iterator[str]:
    """Names each type by its typedef alone, and hands handles and arguments to our macros."""
    for item in items:
        if handle := re.fullmatch(r"pub type (\w+) = \*mut _ze\w+;", item):
            yield f"handle!({handle[1]});"
        elif not re.search(r"_unused:|(type|as) (\w+)(?: = _\2;|;)|for \w+(?<!_cb)_params_t", item):
            item = re.sub(r"\b_(ze[lrst]?_)", r"\1", item)
            if params := re.search(r"pub struct (\w+(?<!_cb)_params_t) ", item):
                # Each field points at an argument of the traced call.
                fields = members([item], "struct")[params[1]]
                pointees = (f"{n}: {t.split(maxsplit=1)[1]}" for n, t in fields if n != "dummy")
                yield f"arguments! {{ {params[1]} {{ {', '.join(pointees)} }} }}"
            elif "_FORCE_UINT32" not in item:
                yield re.sub(r"^(pub const \w+): u32", r"\1: usize", item)
    yield from (f"pub type zel_pfnTracerSet{it}logues_t = *const c_void;" for it in ("Pro", "Epi"))


def results(items: list[str]) -> Iterator[str]:
    names = re.findall(r"pub const (ZE_RESULT_\w+): _?ze_result_t", "".join(items))
    yield "/// Each result with its name."
    yield "pub const RESULT_NAMES: &[(ze_result_t, &str)] = &["
    yield from (f'    ({name}, "{name}"),' for name in names if "_FORCE_" not in name)
    yield "];"


def calls(items: list[str]) -> Iterator[str]:
    """Gives the table of traceable calls, in the order of the header."""
    functions, callbacks = members(items, "fn"), members(items, "type")
    yield "/// Hands `$apply!` every traceable call as `name: parameters, registrar;`."
    yield "#[macro_export]"
    yield "macro_rules! traceable_calls { ($apply:ident) => { $apply! {"
    for registrar, parameters in functions.items():
        if match := re.fullmatch(r"zelTracer(\w+)RegisterCallback", registrar):
            params = callbacks[parameters[2][1]][0][1].removeprefix("*mut ")
            name = params.split("_")[0] + match[1]
            if name not in functions:
                sys.exit(f"{registrar} registers {name}, which no header declares")
            yield f'    {name}: {params}, c"{registrar}";'
    yield "} } }"


def tables(items: list[str]) -> Iterator[str]:
    """Gives the tables of functions that the loader has each layer fill in."""
    structs = members(items, "struct")
    yield "/// Hands `$apply!` every table of functions as `getter: function function ...;`."
    yield "#[macro_export]"
    yield "macro_rules! function_tables { ($apply:ident) => { $apply! {"
    for getter, parameters in members(items, "fn").items():
        if re.fullmatch(r"zer?Get\w+ProcAddrTable", getter):
            fields = structs[parameters[1][1].replace("*mut ", "_")]
            names = (type_.replace("_pfn", "").removesuffix("_t") for _, type_ in fields)
            yield f"    {getter}: {' '.join(names)};"
    yield "} } }"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    include, source = Path(sys.argv[1]), includes(HEADERS)
    everything = bindgen(include, source)
    wanted = [f"--allowlist-type=ze[lr]?_.*|{METRICS}|{SYSMAN}", "--allowlist-var=ZE_.*"]
    api = bindgen(include, source, *wanted, f"--blocklist-type={UNUSED}", "--no-layout-tests")
    files = {
        "api": [*declarations(api), *results(api)],
        "calls": [*calls(everything), *tables(everything)],
    }
    write("hooks/bindings/level-zero-sys", __file__, files)


if __name__ == "__main__":
    main()
