#!/usr/bin/env python3
"""Writes otf2-writer/otf2-sys/src/generated/ from the official headers of OTF2 3.0 and 3.2.

Usage: generate_otf2.py INCLUDE_DIRECTORY_OF_3.0 INCLUDE_DIRECTORY_OF_3.2    (needs pycparser and cc)
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from c_declarations import Headers, parameters, record, rust_type, signature, write_rust
from pycparser import c_ast

OUTPUT = Path(__file__).resolve().parent.parent / "otf2-writer/otf2-sys/src/generated"
# The functions that write an archive, and those that read one location by location.
WANTED = (
    "OTF2_Archive_*",
    "OTF2_AttributeList_*",
    "OTF2_DefReaderCallbacks_*",
    "OTF2_DefWriter_*",
    "OTF2_Error_*",
    "OTF2_EvtReader*",
    "OTF2_EvtWriter_*",
    "OTF2_GlobalDefReaderCallbacks_*",
    "OTF2_GlobalDefWriter_*",
    "OTF2_IdMap_*",
    "OTF2_Reader_*",
)
UNWANTED = ("*GlobalEv*", "*Marker*", "*Snap*", "*Thumb*")


def wanted(function: str) -> bool:
    def matches(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(function, pattern) for pattern in patterns)

    return matches(WANTED) and not matches(UNWANTED)


def functions(headers: Headers) -> Iterator[str]:
    yield 'unsafe extern "C" {'
    for function in headers.functions():
        if wanted(function.name):
            yield f"    pub fn {function.name}{signature(function.type, named=True)};"
    yield "}"


def types(headers: Headers) -> Iterator[str]:
    for typedef in headers.typedefs():
        name, inner = typedef.name, getattr(typedef.type, "type", None)
        if "ReaderCallback_" in name and not wanted(name.replace("Callback_", "Callbacks_")):
            continue
        if isinstance(inner, c_ast.Enum):
            yield f"pub type {name} = c_int;"
        elif isinstance(inner, (c_ast.Struct, c_ast.Union)):
            yield f"opaque!({name});" if inner.decls is None else record(name, inner)
        else:
            if isinstance(pointee := getattr(inner, "type", None), c_ast.Struct):
                yield f"opaque!({pointee.name});"
            yield f"pub type {name} = {rust_type(typedef.type)};"


def enumerators(headers: Headers) -> Iterator[str]:
    """Most enums only list values: `enum X_enum` goes with a fixed-width `typedef ... X`."""
    for node in headers.nodes:
        if isinstance(node.type, c_ast.Enum):
            enum, type_, unsigned = node.type, node.type.name.removesuffix("_enum"), True
        elif isinstance(getattr(node.type, "type", None), c_ast.Enum):
            enum, type_, unsigned = node.type.type, node.name, False
        else:
            continue
        for name, value in headers.enumerators(enum):
            literal = f"!{~value}" if value < 0 and unsigned else str(value)
            yield f"pub const {name}: {type_} = {literal};"


def macros(headers: Headers) -> Iterator[str]:
    for name, value in headers.macros.items():
        if match := re.fullmatch(r"OTF2_UNDEFINED_(U?)INT(\d+)", name):
            type_, limit = (f"u{match[2]}", "MAX") if match[1] else (f"i{match[2]}", "MIN")
            yield f"pub const {name}: {type_} = {type_}::{limit};"
        elif name.startswith("OTF2_UNDEFINED_"):
            *cast, base = re.findall(r"\w+", value)
            type_ = cast[0] if cast else base.replace("OTF2_UNDEFINED_UINT", "u")
            yield f"pub const {name}: {type_} = {base};"
        elif name.startswith("OTF2_CHUNK_SIZE_"):
            product = " * ".join(re.findall(r"\b\d+\b", value))
            yield f"pub const {name}: u64 = {product};"


def records(headers: Headers, macro: str, reader: str, writer: str, skip: int) -> Iterator[str]:
    """A macro that lists each kind of record with its fields and its way in and out."""
    declared = {function.name: function for function in headers.functions()}
    yield "#[macro_export]"
    yield f"macro_rules! {macro} {{"
    yield "    ($each:ident) => {"
    for setter in declared:
        match = re.fullmatch(rf"{reader}Callbacks_Set(\w+)Callback", setter)
        if match and match[1] != "Unknown":
            write = declared[writer + match[1]]
            fields = ", ".join(f"{n}: {t}" for n, t in parameters(write.type)[skip:])
            yield f"        $each!({match[1]}, {setter}, {write.name}, ({fields}));"
    yield "    };"
    yield "}"


def events(headers: Headers) -> Iterator[str]:
    yield "/// Calls `$each!(Kind, setter, writer, (fields))` for each kind of event."
    yield from records(headers, "for_each_event", "OTF2_EvtReader", "OTF2_EvtWriter_", 3)


def definitions(headers: Headers) -> Iterator[str]:
    yield "/// Like [`for_each_event`], for each kind of global definition."
    reader, writer = "OTF2_GlobalDefReader", "OTF2_GlobalDefWriter_Write"
    yield from records(headers, "for_each_definition", reader, writer, 1)


def additions(old: Headers, new: Headers) -> Iterator[str]:
    """The declarations that it takes to copy the newer kinds of event."""
    known = {*types(old), *functions(old)}
    yield from (line for line in types(new) if line not in known and "ReaderCallback_" in line)
    yield from (line for line in functions(new) if line not in known or " fn " not in line)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    headers, newer = (Headers(Path(folder), ["otf2/otf2.h"]) for folder in sys.argv[1:])
    files = {
        "constants": [*macros(headers), *enumerators(headers)],
        "definitions": list(definitions(headers)),
        "events_3_0": list(events(headers)),
        "events_3_2": [*additions(headers, newer), *events(newer)],
        "functions": list(functions(headers)),
        "types": list(types(headers)),
    }
    for stem, lines in files.items():
        write_rust(OUTPUT / f"{stem}.rs", "scripts/generate_otf2.py", lines)


if __name__ == "__main__":
    main()
