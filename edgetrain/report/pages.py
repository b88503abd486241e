"""Self-contained HTML pages."""

from pathlib import Path

import jinja2

from edgetrain import __version__
from edgetrain.report import charts
from edgetrain.report.blocks import Block, Part
from edgetrain.report.footprint import flash_by_part, footprint_sections
from firmware_gen.footprint import Footprint


def page(title: str, summary: dict[str, str], *parts: Part) -> str:
    source = Path(__file__).with_name("page.html.j2").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True)
    return template.render(title=title, summary=summary, parts=parts, version=__version__)


def footprint_blocks(footprint: Footprint) -> list[Block]:
    flash, ram, last = footprint_sections(footprint)
    parts = {name: dict(part) for name, part in flash_by_part(footprint.plan).items()}
    blocks: list[Block] = [flash, charts.stacked_bars("Flash by part", parts, "bytes")]
    if footprint.dense:
        plans = {"this model": footprint.plan, "dense": footprint.dense}
        totals = {name: {"tables": plan.size("flash")} for name, plan in plans.items()}
        blocks += [ram, charts.stacked_bars("Beside the same network dense", totals, "bytes")]
    else:
        blocks.append(ram)
    shares = {}
    for board, predicted in footprint.predicted:
        sizes = footprint.measured.sizes if footprint.measured else predicted
        spare_flash, spare_ram = sizes.headroom(board)
        if board.is_microcontroller or footprint.board:
            shares[board.name] = {
                "flash": 100 - 100 * spare_flash / max(1, board.flash),
                "RAM and stack": 100 - 100 * spare_ram / max(1, board.ram),
            }
    return [*blocks, last, charts.shares("Share of the board that the firmware takes", shares)]


def footprint_page(name: str, footprint: Footprint) -> str:
    plan = footprint.plan
    summary = {"Flash": f"{plan.size('flash'):,} B", "RAM": f"{plan.size('ram'):,} B"}
    if footprint.board:
        summary[f"Fits {footprint.board.name}"] = "no" if footprint.refusal else "yes"
    return page(f"Footprint of {name}", summary, Part("", footprint_blocks(footprint)))
