"""The three limits, and the search for the most that they allow."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, fields

from edgetrain.arguments import byte_size, check_fields
from edgetrain.errors import LimitError


@dataclass(frozen=True)
class Usage:
    """Bytes needed, under the name of the limit that bounds them."""

    budget: int
    flash: int
    ram: int


@dataclass(frozen=True)
class Limits:
    """Ceilings in bytes, or sizes like "4KiB"; None is no limit."""

    budget: int | None = None  # the trainer's arena
    flash: int | None = None  # the exported model's constant tables
    ram: int | None = None  # the exported model's working memory

    def __post_init__(self) -> None:
        check_fields(self, budget=byte_size, flash=byte_size, ram=byte_size)

    def _exceeded(self, usage: Usage) -> list[tuple[str, int, int]]:
        rows = ((f.name, getattr(self, f.name), getattr(usage, f.name)) for f in fields(self))
        return [
            (name, limit, used) for name, limit, used in rows if limit is not None and used > limit
        ]

    def allow(self, usage: Usage) -> bool:
        return not self._exceeded(usage)

    def require(self, usage: Usage, what: str) -> None:
        """Refuses `what`, such as "this network", with the limits that it would fit in."""
        if exceeded := self._exceeded(usage):
            causes = " and ".join(f"the {name} limit of {limit:,} B" for name, limit, _ in exceeded)
            flags = " ".join(f"--{name} {used}" for name, _, used in exceeded)
            raise LimitError(f"{what} does not fit in {causes}; it needs {flags}")


def largest(low: int, high: int, fits: Callable[[int], bool]) -> int:
    """The largest of low..high that fits, given that smaller ones fit too; low - 1 if none does."""
    return low - 1 + bisect_left(range(low, high + 1), True, key=lambda n: not fits(n))
