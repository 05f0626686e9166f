#!/usr/bin/env python3
"""Writes otf2-writer/otf2-sys/src/generated/ from the official headers of OTF2 3.0 and 3.2.

Usage: generate_otf2.py INCLUDE_DIRECTORY_OF_3.0 INCLUDE_DIRECTORY_OF_3.2    (needs bindgen)
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from bindings import bindgen, includes, members, write

# The functions that write an archive, and those that read one location by location.
OPTIONS = (
    "--allowlist-function=OTF2_(Archive|AttributeList|Error|EvtReader.*|EvtWriter|IdMap|Reader)_.*",
    "--allowlist-function=OTF2_(Global)?Def(ReaderCallbacks|Writer)_.*",
    "--blocklist-function=.*(GlobalEv|Marker|Snap|Thumb).*",
    "--allowlist-type=OTF2_.*",
    "--allowlist-var=typed_.*",
    "--blocklist-type=.*(va_list|(GlobalEvt|Marker|Snap)ReaderCallback_).*",
    "--no-layout-tests",
)


def declarations(include: Path) -> list[str]:
    # bindgen cannot tell the type of a macro, so each gets a variable of its type.
    text = "".join(header.read_text() for header in sorted(include.glob("otf2/*.h")))
    types = {it: f"__typeof__({it})" for it in re.findall(r"#define (OTF2_UNDEFINED_\w+)", text)}
    types |= dict.fromkeys(re.findall(r"#define (OTF2_CHUNK_SIZE_\w+)", text), "uint64_t")
    variables = "".join(f"static const {types[it]} typed_{it} = {it};" for it in types)
    text = "\n".join(bindgen(include, includes("otf2/otf2.h") + variables, *OPTIONS))
    text = re.sub(r"pub use self::\w+_enum as (\w+)", r"pub type \1 = c_uint", text)
    # Any other `enum X_enum` only lists the values of a fixed-width `typedef ... X`.
    text = re.sub(r"(?m)^pub type \w+_enum = .*\n|\btyped_|_enum(?= = )", "", text)
    return text.replace("*mut __va_list_tag", "*mut c_void").splitlines()


def records(items: list[str], macro: str, reader: str, writer: str, skip: int) -> Iterator[str]:
    """Gives a macro that lists each kind of record with its fields and its way in and out."""
    functions = members(items, "fn")
    yield "/// Calls `$each!(Kind, setter, writer, (fields))` for each kind of record."
    yield "#[macro_export]"
    yield f"macro_rules! {macro} {{"
    yield "    ($each:ident) => {"
    for setter in functions:
        match = re.fullmatch(rf"{reader}Callbacks_Set(\w+)Callback", setter)
        if match and match[1] != "Unknown":
            fields = ", ".join(f"{n}: {t}" for n, t in functions[writer + match[1]][skip:])
            yield f"        $each!({match[1]}, {setter}, {writer}{match[1]}, ({fields}));"
    yield "    };"
    yield "}"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    old, new = (declarations(Path(folder)) for folder in sys.argv[1:])
    # These are the declarations that it takes to copy the newer kinds of event.
    additions = [it for it in new if it not in old and re.search("pub fn|ReaderCallback_", it)]
    events = ("for_each_event", "OTF2_EvtReader", "OTF2_EvtWriter_", 3)
    definitions = ("for_each_definition", "OTF2_GlobalDefReader", "OTF2_GlobalDefWriter_Write", 1)
    files = {
        "api": old,
        "definitions": records(old, *definitions),
        "events_3_0": records(old, *events),
        "events_3_2": [*additions, *records(new, *events)],
    }
    write("otf2-writer/otf2-sys", __file__, files)


if __name__ == "__main__":
    main()
