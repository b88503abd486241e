"""Counting what is wrong with a table's lines, so that one message can say it all."""

from collections import Counter

from edgetrain.data.request import Request
from edgetrain.errors import DataError


class ChoiceError(DataError):
    """Data that can be read in two ways. Skipping the file would not settle it."""


class DamageError(DataError):
    """Lines that are no whole row. Those of several files can be added up."""

    def __init__(self, first: str, lines: int, files: int = 1) -> None:
        self.first, self.lines = first, lines
        total = f"{counted(lines, 'line')} damaged in " + (f"{files} files" if files > 1 else "all")
        super().__init__(
            f"{first} ({total}); correct or remove them, or pass --missing drop to skip them"
        )

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return DataError, (str(self),)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{' is' if count == 1 else 's are'}"


class Faults:
    def __init__(self, table: str, request: Request) -> None:
        self._table, self._request = table, request
        self._counts = Counter[str]()
        self._first: dict[str, tuple[str, str]] = {}
        self.dropped = 0  # rows, for a missing value

    def add(self, kind: str, line: int, problem: str) -> None:
        """`kind` is damaged, missing or text. `problem` goes on from the file and line."""
        self._counts[kind] += 1
        if kind not in self._first:
            where = f"{self._table}, line {line}"
            self._first[kind] = where, where + problem

    def settle(self) -> None:
        """Refuses the table, or notes what was done about it."""
        request, counts, policy = self._request, self._counts, self._request.options.missing
        if counts["damaged"]:
            where, first = self._first["damaged"]
            if policy == "refuse":
                raise DamageError(first, counts["damaged"])
            lines = counted(counts["damaged"], "damaged line")
            request.warn("damaged", where, f"{first}: {lines} skipped, and a take ends at each")
        if counts["missing"]:
            (where, first), values = self._first["missing"], counted(counts["missing"], "value")
            if policy == "refuse":
                raise DataError(
                    f"{first} ({values} missing in all); "
                    "fill them in, or pass --missing drop or --missing fill"
                )
            done = ["the value above filled in"] * (policy == "fill")
            done += [f"{counted(self.dropped, 'row')} dropped"] * bool(self.dropped)
            request.warn("missing", where, f"{first}; {values} missing: {', and '.join(done)}")
        if counts["text"]:
            where, first = self._first["text"]
            lines = counted(counts["text"], "line")
            request.warn("skipped", where, f"{first}: {lines} skipped, as text among the rows")
