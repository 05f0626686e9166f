"""Installs conda-forge packages where there is no conda client.

Usage: conda_install.py CACHE PREFIX SPECIFICATION...    (needs py-rattler)
"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(cache: Path, prefix: Path, specifications: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specifications,
        gateway=rattler.Gateway(cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache / "packages", show_progress=False)


if __name__ == "__main__":
    cache, prefix, *specifications = sys.argv[1:]
    asyncio.run(install(Path(cache), Path(prefix), specifications))
