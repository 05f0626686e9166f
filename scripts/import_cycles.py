#!/usr/bin/env python3
"""Fails if modules of one crate import each other. A module may use what its ancestors define."""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

COMMENT_OR_TESTS = re.compile(r"//.*|^#\[cfg\(test\)\]\nmod \w+ \{[\s\S]*", re.MULTILINE)
USE = re.compile(r"(pub(?:\(\w+\))? )?\buse ([^;]+);")
TOP_LEVEL_USE = re.compile(r"^(?:pub\S* )?use ([^;]+);", re.MULTILINE)
QUALIFIED = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def expand(tree: str) -> Iterator[Module]:
    """Gives each path of a `use` declaration."""
    group = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if not group:
        yield from (tuple(path.split()[0].split("::")) for path in tree.split(",") if path.strip())
        return
    members = ",".join(group[1] + it.strip() for it in group[2].split(",") if it.strip())
    yield from expand(tree[: group.start()] + members + tree[group.end() :])


class Crate:
    def __init__(self, source: Path) -> None:
        self.texts: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            if not {"generated", "tests", "bin"} & set(parts):
                module = parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts
                self.texts[module] = COMMENT_OR_TESTS.sub("", file.read_text())

    def definer(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `module` calls `path`, unless that is another crate's."""
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in self.texts:
            return None
        for index, part in enumerate(path):
            step = {"crate": (), "super": module[:-1], "self": module}.get(part, (*module, part))
            if step not in self.texts:
                return self.exporter(module, path[index:])
            module = step
        return module

    def exporter(self, module: Module, path: Module) -> Module | None:
        """Follows `path` through the `use` declarations of `module`."""
        for tree in TOP_LEVEL_USE.findall(self.texts[module]):
            for used in expand(tree):
                if used[-1] == path[0]:
                    return self.definer(module, used + path[1:])
        return module

    def imports(self, module: Module) -> set[Module]:
        text = self.texts[module]
        paths = [it for public, tree in USE.findall(text) if not public for it in expand(tree)]
        code = USE.sub("", text)
        paths += [tuple(path.split("::")) for path in QUALIFIED.findall(code)]
        paths += [(name,) for name in re.findall(r"(?<!:)\b(\w+)::", code)]
        found = {self.definer(module, path) for path in paths}
        return {it for it in found if it is not None and it != module[: len(it)]}


def main() -> int:
    manifests = subprocess.check_output(["git", "ls-files", "*/Cargo.toml"], text=True).split()
    status = 0
    for source in (Path(manifest).with_name("src") for manifest in manifests):
        crate = Crate(source)
        try:
            graphlib.TopologicalSorter({it: crate.imports(it) for it in crate.texts}).prepare()
        except graphlib.CycleError as error:
            cycle = " -> ".join("::".join(module) for module in reversed(error.args[1]))
            print(f"{source}: these modules import each other: {cycle}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
