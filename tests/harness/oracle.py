"""The slowest store that could work: a list of profiles, scanned whole for every answer.

Selectors reach it as functions of a label set, so it has no parser to get wrong.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from harness.answers import Labels
from harness.pprof import Line, Location, Profile

Names = tuple[str, ...]
Stack = tuple[Location, ...]


class Entry(NamedTuple):
    stack: int  # An index into Oracle.stacks and Oracle.names.
    value: int
    span_id: str
    trace_id: str


class Row(NamedTuple):
    """What one upload holds for one series."""

    labels: dict[str, str]
    time_ns: int
    upload: int
    entries: list[Entry]


class Selection(NamedTuple):
    profile_type: str
    matches: Callable[[dict[str, str]], bool]
    start: int
    end: int
    call_site: Names = ()
    span_ids: Collection[str] = ()
    trace_ids: Collection[str] = ()
    uploads: Collection[int] = ()


class Oracle:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.stacks: list[Stack] = []
        self.names: list[Names] = []
        self._indexes: dict[Stack, int] = {}  # Of stacks as they were sent.

    def add(self, labels: dict[str, str], profile: Profile, upload: int) -> None:
        """Takes a Push. The caller leaves out retries."""
        entries: dict[tuple[Labels, int], list[Entry]] = defaultdict(list)
        for sample in profile.samples:
            if min(sample.values) < 0:
                continue
            own = dict(sample.labels)
            ids = own.pop("span_id", ""), own.pop("trace_id", "")
            series = tuple(sorted((own | labels).items()))
            stack = self._index(sample.stack)
            for column, value in enumerate(sample.values):
                if value:
                    entries[series, column].append(Entry(stack, value, *ids))
        for (series, column), held in entries.items():
            parts = (labels["__name__"], *profile.sample_types[column], *profile.period_type)
            keys = ("__name__", "__type__", "__unit__", "__period_type__", "__period_unit__")
            stored = dict(series) | dict(zip(keys, parts, strict=True))
            stored["__profile_type__"] = ":".join(parts)
            stored["__service_name__"] = labels["service_name"]
            self.rows.append(Row(stored, profile.time_ns, upload, held))

    def select(self, selection: Selection, lead_ms: int = 0) -> Iterator[Row]:
        """The rows that count, cut to the samples that do. `lead_ms` extends the range back."""
        depth = len(selection.call_site)
        for row in self.rows:
            if not (
                row.labels["__profile_type__"] == selection.profile_type
                and (selection.start - lead_ms) * 10**6 <= row.time_ns <= selection.end * 10**6
                and selection.matches(row.labels)
                and (not selection.uploads or row.upload in selection.uploads)
            ):
                continue
            if kept := [
                entry
                for entry in row.entries
                if self.names[entry.stack][:depth] == selection.call_site
                and (not selection.span_ids or entry.span_id in selection.span_ids)
                and (not selection.trace_ids or entry.trace_id in selection.trace_ids)
            ]:
                yield row._replace(entries=kept)

    def by_names(self, selection: Selection) -> dict[Names, int]:
        """What a flame graph holds."""
        out: Counter[Names] = Counter()
        for index, value in self._sums(selection).items():
            out[self.names[index]] += value
        return dict(out)

    def by_locations(self, selection: Selection) -> dict[Stack, int]:
        """What a pprof holds."""
        out: Counter[Stack] = Counter()
        for index, value in self._sums(selection).items():
            out[self.stacks[index]] += value
        return dict(out)

    def buckets(
        self, selection: Selection, step_ms: int, group_by: Sequence[str]
    ) -> dict[Labels, dict[int, list[Row]]]:
        """The rows of each group, by the first time of the grid that is not before them."""
        out: dict[Labels, dict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in self.select(selection, lead_ms=step_ms):
            group = tuple((name, row.labels[name]) for name in group_by if name in row.labels)
            steps = max(0, -((selection.start - row.time_ns // 10**6) // step_ms))
            out[group][selection.start + steps * step_ms].append(row)
        return out

    def timelines(
        self,
        selection: Selection,
        step_ms: int,
        group_by: Sequence[str] = (),
        average: bool = False,
    ) -> dict[Labels, dict[int, float]]:
        """What SelectSeries gives, in its order."""
        series = {
            group: {
                time: sum(map(total, rows)) / (len(rows) if average else 1)
                for time, rows in sorted(points.items())
                if time <= selection.end
            }
            for group, points in self.buckets(selection, step_ms, group_by).items()
        }
        order = sorted(series, key=lambda group: (-sum(series[group].values()), group))
        return {group: series[group] for group in order if series[group]}

    def _sums(self, selection: Selection) -> Counter[int]:
        sums: Counter[int] = Counter()
        for row in self.select(selection):
            for entry in row.entries:
                sums[entry.stack] += entry.value
        return sums

    def _index(self, sent: Stack) -> int:
        index = self._indexes.setdefault(sent, len(self.stacks))
        if index == len(self.stacks):
            stack = tuple(map(_normalised, sent)) or (Location((Line("unknown"),)),)
            self.stacks.append(stack)
            self.names.append(tuple(name for location in stack for name in location.names()))
        return index


def total(row: Row) -> int:
    return sum(entry.value for entry in row.entries)


def joined(tree: dict[Names, int]) -> dict[str, int]:
    return {";".join(names): value for names, value in tree.items()}


def truncated(sides: Sequence[dict[Names, int]], max_nodes: int) -> list[dict[Names, int]]:
    """Applies `max_nodes` to a flame graph, or to the two sides of a diff."""
    weights: Counter[Names] = Counter()
    for side in sides:
        totals: Counter[Names] = Counter()
        for names, value in side.items():
            # Only in a diff does the root count as a node.
            for depth in range(0 if len(sides) == 2 else 1, len(names) + 1):
                totals[names[:depth]] += value
        weights |= totals
    least = sorted(weights.values())[-max_nodes] if len(weights) > max_nodes else 0

    def cut(names: Names) -> Names:
        for depth, name in enumerate(names):
            # A real function of that name shares the leaf of what was removed.
            if weights[names[: depth + 1]] < least or name == "other":
                return (*names[:depth], "other")
        return names

    out: list[Counter[Names]] = [Counter() for _ in sides]
    for side, kept in zip(sides, out, strict=True):
        for names, value in side.items():
            kept[cut(names)] += value
    return [dict(kept) for kept in out]


def _normalised(location: Location) -> Location:
    if location.mapping.has_functions:
        location = location._replace(address=0)
    if any("[go.shape." in line.function for line in location.lines):
        lines = (line._replace(function=without_shapes(line.function)) for line in location.lines)
        location = location._replace(lines=tuple(lines))
    return location


def without_shapes(name: str) -> str:
    """Go's `p.(*T[go.shape.[]int]).Get` is stored as `p.(*T).Get`."""
    kept = ""
    depth = 0
    for at, character in enumerate(name):
        if depth or name.startswith("[go.shape.", at):
            depth += (character == "[") - (character == "]")
        else:
            kept += character
    return kept
