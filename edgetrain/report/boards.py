"""The list of boards."""

from typing import Any

from edgetrain.report.sections import Section
from firmware_gen.board import Board
from firmware_gen.needs import needs


def board_json(board: Board) -> dict[str, Any]:
    return {
        "name": board.name,
        "cpu": board.cpu,
        "flash_bytes": board.flash,
        "ram_bytes": board.ram,
        "budget_bytes": board.budget,
        "hertz": board.hertz or None,
        "fqbn": board.fqbn or None,
        "builds": board.build is not None or board.takes_sketch,
        "missing_tools": [tool for tool, missing in needs(board).items() if missing],
        "tested": board.tested,
        "figures_from": board.figures_from or None,
    }


def _kib(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB" if size >= 2**20 else f"{size / 2**10:.4g} KiB"


def board_section(boards: list[dict[str, Any]]) -> Section:
    def tools(board: dict[str, Any]) -> str:
        if board["missing_tools"]:
            return f"no {', '.join(board['missing_tools'])}"
        return "installed" if board["builds"] else "its own"

    rows = [
        (b["name"], b["cpu"], tools(b), b["tested"], _kib(b["flash_bytes"]), _kib(b["ram_bytes"]))
        for b in boards
    ]
    return Section(("Board", "CPU", "Tools", "Tested", "Flash", "RAM"), rows, text_columns=4)
