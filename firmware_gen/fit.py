"""Whether a model fits a board, by arithmetic alone."""

from dataclasses import dataclass, replace

from edgetrain.errors import LimitError
from edgetrain.memory.chip import for_chip
from edgetrain.memory.limits import Limits
from edgetrain.model.model import Model
from firmware_gen.board import Board, Extras
from firmware_gen.families import family_of


@dataclass(frozen=True)
class Sizes:
    """Of a whole firmware."""

    flash_bytes: int
    ram_bytes: int  # static; the stack comes on top
    stack_bytes: int | None

    def headroom(self, board: Board) -> tuple[int, int]:
        """Bytes of flash and RAM left over; negative if it does not fit."""
        return board.flash - self.flash_bytes, board.ram - self.ram_bytes - (self.stack_bytes or 0)

    def fits(self, board: Board) -> bool:
        return min(self.headroom(board)) >= 0


def predict_sizes(model: Model, board: Board) -> Sizes:
    """Ceilings for the serial firmware."""
    exported, plan = for_chip(model)
    flash, ram, stack = family_of(model).firmware_extras(exported.spec)
    return Sizes(
        plan.size("flash") + flash + board.overhead.flash,
        plan.size("ram") + ram + board.overhead.ram,
        board.overhead.stack + stack,
    )


def refusal(model: Model, board: Board) -> str | None:
    """By how much the model is too large, and the limits that would fit; None if it fits."""
    plan = for_chip(model)[1]
    spare_flash, spare_ram = predict_sizes(model, board).headroom(board)
    rows = (("flash", spare_flash, plan.size("flash")), ("RAM", spare_ram, plan.size("ram")))
    if short := [(memory, -spare, size + spare) for memory, spare, size in rows if spare < 0]:
        excess = " and ".join(f"{over:,} B too much {memory}" for memory, over, _ in short)
        flags = " ".join(f"--{memory.lower()} {room}" for memory, _, room in short)
        can_fit = all(room > 0 for *_, room in short)
        advice = f"train it with {flags}" if can_fit else "choose a larger board"
        return f"the model needs {excess} for {board.name}; {advice}"
    return None


def _tighter(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


def board_limits(board: Board, given: Limits, extras: Extras) -> Limits:
    """The tighter of what the user gave and what the board leaves beside a family's `extras`."""
    flash = board.flash - board.overhead.flash - extras.flash
    ram = board.ram - board.overhead.ram - board.overhead.stack - extras.ram - extras.stack
    if min(flash, ram) <= 0:
        raise LimitError(f"{board.name} has no room beside the firmware; choose a larger board")
    if not board.is_microcontroller:
        return replace(given, budget=_tighter(given.budget, board.budget))
    return Limits(given.budget, _tighter(given.flash, flash), _tighter(given.ram, ram))
