"""Every byte of a model: as planned and, on a board, as measured."""

import logging
from dataclasses import dataclass, replace

from edgetrain.memory.chip import for_chip
from edgetrain.memory.plan import MemoryPlan, Region
from edgetrain.model.model import Model
from firmware_gen.board import Board, board_names, load_board
from firmware_gen.elf import read_elf
from firmware_gen.families import family_of
from firmware_gen.fit import Saving, Sizes, predict_sizes, refusal, saving
from firmware_gen.project import ELF, built
from firmware_gen.tables import ARENA, symbols
from firmware_gen.tools import MissingToolError
from firmware_gen.verify import Cost, verify_built

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Measurement:
    sizes: Sizes
    buffers: dict[str, int]  # the linker's size for each of the plan's, or for their arena
    runtime_bytes: int
    cost: Cost | None  # this and the stack need an emulator

    def model_bytes(self, plan: MemoryPlan, region: Region) -> int:
        if plan.is_one_arena and region == "ram":
            return self.buffers[ARENA]
        return sum(self.buffers.get(b.name, 0) for b in plan.buffers if b.region == region)


@dataclass(frozen=True)
class Footprint:
    plan: MemoryPlan
    dense: MemoryPlan | None
    predicted: list[tuple[Board, Sizes]]  # for the board named, or for all
    board: Board | None
    refusal: str | None  # why it does not fit that board
    saving: Saving | None  # of a trainable model, on that board
    measured: Measurement | None = None


def measure(model: Model, board: Board) -> Measurement:
    """Links the serial firmware, and runs it on made-up samples."""
    exported, plan = for_chip(model)
    with built(model, board) as firmware:
        linked, run = read_elf(firmware / ELF), None
        try:
            if board.emulator:
                run = verify_built(model, [family_of(model).probes(exported)], board, firmware)
        except MissingToolError as error:
            _log.warning("stack and speed are not measured: %s", error)
    names = symbols(plan, "model") | ({ARENA: f"model_{ARENA}"} if plan.is_one_arena else {})
    return Measurement(
        Sizes(linked.flash_bytes, linked.ram_bytes, run.stack_bytes if run else None),
        {name: linked.objects.get(symbol, 0) for name, symbol in names.items()},
        linked.runtime_bytes,
        run.cost if run else None,
    )


def planned_footprint(model: Model, board: Board | None = None) -> Footprint:
    """By arithmetic alone, so it needs no compiler."""
    exported, plan = for_chip(model)
    boards = [board] if board else [load_board(name) for name in board_names()]
    predicted = [(each, predict_sizes(model, each)) for each in boards]
    dense = family_of(model).dense_plan(exported.spec)
    why_not, kept = (refusal(model, board), saving(model, board)) if board else (None, None)
    return Footprint(plan, dense, predicted, board, why_not, kept)


def footprint(model: Model, board: Board | None = None) -> Footprint:
    planned = planned_footprint(model, board)
    if board and board.build and not planned.refusal:
        return replace(planned, measured=measure(model, board))
    return planned
