"""The results, as Markdown tables."""

from dataclasses import dataclass

from .samples import Samples


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]


TARGETS = Table("Targets", ("What", "zescore", "Held against", "Result", "At most", "Verdict"))


class Report:
    def __init__(self) -> None:
        self._rows: dict[Table, list[tuple[object, ...]]] = {TARGETS: []}

    def add(self, table: Table, *cells: object) -> None:
        self._rows.setdefault(table, []).append(cells)

    def target(
        self, what: str, ours: str, against: str, result: Samples, most: float, unit: str = "×"
    ) -> None:
        verdict = "met" if result.median <= most else "**missed**"
        if abs(result.median - most) < result.spread:
            verdict += ", within the spread"
        self.add(TARGETS, what, ours, against, f"{result} {unit}", f"{most:g} {unit}", verdict)

    def ratio(
        self, what: str, ours: Samples, peer: str, theirs: Samples, most: float, unit: str = "ns"
    ) -> None:
        self.target(what, f"{ours} {unit}", f"{peer}: {theirs} {unit}", ours / theirs, most)

    def __str__(self) -> str:
        return "\n".join(markdown(table, rows) for table, rows in self._rows.items() if rows)


def markdown(table: Table, rows: list[tuple[object, ...]]) -> str:
    head, *body = (f"| {' | '.join(map(str, cells))} |" for cells in [table.columns, *rows])
    return "\n".join([f"### {table.title}", "", head, "|---" * len(table.columns) + "|", *body, ""])
